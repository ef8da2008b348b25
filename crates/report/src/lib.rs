//! Tables and charts for the reports of stackpipe.
