"""Saves pretrained ResNet-18 as a bundle: `python save_resnet18.py FOLDER [TARGET]`."""

import sys

import timm
import torch

import linstock


def save(folder: str, target: str = "cpu") -> torch.nn.Module:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    linstock.compile(model, (torch.zeros(1, 3, 224, 224),), target=target).save(folder)
    return model


if __name__ == "__main__":
    save(*sys.argv[1:])
