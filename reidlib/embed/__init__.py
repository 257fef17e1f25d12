"""Photographs to features. PyTorch, ONNX Runtime and Pillow are imported only for use."""
