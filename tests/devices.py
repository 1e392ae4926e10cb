import torch

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
