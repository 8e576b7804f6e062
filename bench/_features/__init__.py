"""Feature engineering: numbers and categories that are made from dates, text, codes and large categories."""
