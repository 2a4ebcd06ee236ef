"""Fish weights from body measurements."""
