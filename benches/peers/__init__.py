"""Speed and memory, beside other programs that do the same job."""
