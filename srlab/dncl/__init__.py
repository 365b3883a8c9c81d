"""DN-CL: an encoder-decoder from points to a formula, made robust to noise by contrastive learning."""
