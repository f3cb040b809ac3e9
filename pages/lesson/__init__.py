"""The Learn page's steps, words, toy and charts."""
