"""Out-of-bag loss, and the risk of each leaf."""
