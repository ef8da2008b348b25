//! Readers and writers of text and profile formats.
