"""What online learning gains, and what bad signals cost."""
