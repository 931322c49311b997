"""Published algorithms that can be used alone, with no Controller."""
