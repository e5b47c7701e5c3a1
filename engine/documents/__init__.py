"""Reading PDFs and images: their pages as pictures, and their lines of text with boxes."""
