"""The part of a pipeline that runs on a torch device. Importing it does not import torch."""
