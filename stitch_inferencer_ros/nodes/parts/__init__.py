"""What single nodes need beyond their stage, because their input is live."""
