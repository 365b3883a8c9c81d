"""DN-CL: an encoder-decoder from points to a formula, made robust to noise by contrastive learning."""

from pathlib import Path

SHIPPED_MODEL = Path(__file__).with_name("science.safetensors")
