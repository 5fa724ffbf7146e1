"""The fitted tree as plain arrays: tables, prediction, pruning and storage."""
