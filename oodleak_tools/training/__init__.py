"""Fine-tuning a backbone."""
