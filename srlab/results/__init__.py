"""The answer: the front in the user's terms, with its errors and what to doubt."""
