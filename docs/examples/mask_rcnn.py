"""Train a tiny Mask R-CNN with large-scale jitter, on a dataset in COCO's format.

python mask_rcnn.py IMAGES ANNOTATIONS
torchrun --nproc-per-node 2 mask_rcnn.py IMAGES ANNOTATIONS
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor

import fastio_transforms as T
import pyfastio as fio

WIDTH = 16


def network(classes, side):
    """Any of torchvision's detectors can take its place, such as maskrcnn_resnet50_fpn."""
    backbone = nn.Sequential(
        nn.Conv2d(3, WIDTH, 4, stride=4), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 3, 2, 1), nn.ReLU()
    )
    backbone.out_channels = WIDTH
    return MaskRCNN(
        backbone,
        min_size=side,
        max_size=side,
        rpn_anchor_generator=AnchorGenerator(((side // 8, side // 4, side // 2),)),
        box_head=TwoMLPHead(WIDTH * 7 * 7, WIDTH),
        box_predictor=FastRCNNPredictor(WIDTH, classes),
        box_batch_size_per_image=32,
        mask_head=MaskRCNNHeads(WIDTH, [WIDTH], 1),
        mask_predictor=MaskRCNNPredictor(WIDTH, WIDTH, classes),
    )


def pipeline(side):
    return [
        T.ScaleJitter((side, side)),
        # It also drops the boxes that it leaves out, with their labels and masks.
        T.RandomCrop(side, pad_if_needed=True, fill=(123, 117, 104)),
        T.RandomHorizontalFlip(),
        T.Normalize(0, 1),  # The model wants values from 0 to 1, and normalises them itself.
    ]


def train_step(model, optimiser, batch):
    objects = zip(batch["boxes"], batch["labels"], batch["masks"], strict=True)
    targets = [{"boxes": box, "labels": label, "masks": mask} for box, label, mask in objects]
    loss = sum(model(list(batch["image"]), targets).values())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


def train(options, device):
    torch.manual_seed(0)
    coco = fio.Coco(options.images, options.annotations, masks=True)
    model = network(len(coco.classes), options.side).to(device)
    if dist.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)
    optimiser = torch.optim.AdamW(model.parameters())
    steps = pipeline(options.side)
    # Under torchrun, each rank takes its own part of one order.
    with fio.Loader(coco, 4, pipeline=steps, shuffle=True, device=device) as loader:
        for epoch in range(options.epochs):
            losses = [train_step(model, optimiser, batch) for batch in loader]
            if not dist.is_initialized() or dist.get_rank() == 0:
                print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("annotations")
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        train(options, device)
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


if __name__ == "__main__":
    main()
