"""Text, HTML and charts of finished results. No view reads data or starts a job."""
