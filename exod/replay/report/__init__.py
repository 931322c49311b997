"""What a replay found, in numbers, words and charts."""
