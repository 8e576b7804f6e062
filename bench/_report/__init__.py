"""The HTML report with its tables and figures. It shows what is stored and computes no statistics."""
