"""The operations' arithmetic in torch, for the steps after `T.ToDevice()`."""
