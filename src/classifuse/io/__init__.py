"""Reading and writing tables, predictions, data sets and model files."""
