"""DN-CL: an encoder-decoder from points to a formula, made robust to noise by contrastive learning."""

from pathlib import Path

SHIPPED_MODEL = Path(__file__).with_name("science.safetensors")
SHIPPED_WIDTH = 6  # the columns that it takes, for those who would rather not import torch to ask
