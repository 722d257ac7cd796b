"""Fine-tune Whisper's decoder on transcribed speech, in batches of so many seconds.

python finetune_whisper.py FOLDER   # laid out as a split of LibriSpeech; clips over 30 s go unused
"""

import argparse
import itertools
import threading

import torch
from transformers import WhisperForConditionalGeneration, WhisperTokenizer

import fastio_transforms as T
import pyfastio as fio

RATE = 16_000
LONGEST, MOST_CLIPS = 30 * RATE, 32
IGNORED = -100  # The loss leaves out labels of this value.


def model_inputs(tokenizer):
    """A `collate` that turns a batch into the model's arguments."""
    # It runs on the loader's threads, and a tokenizer changes its own settings as it pads.
    lock = threading.Lock()

    def collate(batch):
        with lock:
            texts = [" " + text.capitalize() for text in batch["text"]]
            tokens = tokenizer(texts, padding=True, return_tensors="pt")
        labels = tokens.input_ids.masked_fill(tokens.attention_mask == 0, IGNORED)
        # The model puts the first token, which starts every transcript, in front by itself.
        return {"input_features": batch["audio"], "labels": labels[:, 1:].contiguous()}

    return collate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--seconds", type=float, default=120, help="of speech in a batch, at most")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rate", type=float, default=1e-5, help="the learning rate")
    options = parser.parse_args()
    torch.manual_seed(0)

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = WhisperTokenizer.from_pretrained(options.model, language="en", task="transcribe")
    model = WhisperForConditionalGeneration.from_pretrained(options.model, dtype=torch.float32)
    model.to(device).train().freeze_encoder()
    optimiser = torch.optim.AdamW(model.get_decoder().parameters(), options.rate)

    clips = fio.AudioFolder(options.folder, sample_rate=RATE, channels=1, transcripts=True)
    lengths, total = clips.lengths("audio"), options.seconds * RATE
    usable = lengths <= LONGEST
    loader = fio.Loader(
        fio.Subset(clips, usable),
        # Every clip is padded to 30 seconds, so very short ones must not make too many rows.
        fio.Budget(total, by=lengths[usable].clip(min=total / MOST_CLIPS)),
        pipeline=[T.WhisperFeatures(model.config.num_mel_bins)],
        collate=model_inputs(tokenizer),
        shuffle=True,
        seed=0,
        output="torch",
        device=device,
    )
    with loader:
        batches = (batch for _ in itertools.count() for batch in loader)
        for step, batch in zip(range(options.steps), batches, strict=False):
            loss = model(**batch).loss
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            print(f"step {step}: {len(batch['labels'])} clips, loss {loss.item():.3f}")
    return model


if __name__ == "__main__":
    main()
