"""What users get back: the result types, and every sentence, table, figure and page about them."""
