"""The model folder, and decoding one step at a time on ONNX Runtime or PyTorch."""
