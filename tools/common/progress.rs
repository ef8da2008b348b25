//! The progress bar.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::ProgressStyle;
use stackpipe_pipeline::Progress;

use super::symbol_args::SearchWatcher;

/// Work that is shorter than this shows nothing.
const DELAY: Duration = Duration::from_millis(700);
const REFRESH: Duration = Duration::from_millis(100);

/// Shows progress on stderr until it is dropped.
pub(crate) struct ProgressBar(Option<(Sender<()>, JoinHandle<()>)>);

impl ProgressBar {
    /// None unless stderr is a terminal.
    pub(crate) fn show(progress: &Progress, search: Arc<SearchWatcher>) -> Option<Self> {
        if !io::stderr().is_terminal() {
            return None;
        }
        let style = ProgressStyle::with_template("reading {wide_bar} {percent}%").ok()?;
        let words = ProgressStyle::with_template("{wide_msg}").ok()?;
        let (stop, stopped) = channel();
        let progress = progress.clone();
        let draw = move || {
            let mut bar = None;
            while stopped.recv_timeout(if bar.is_none() { DELAY } else { REFRESH })
                == Err(RecvTimeoutError::Timeout)
            {
                if let Some(status) = search.status() {
                    let bar = bar.get_or_insert_with(indicatif::ProgressBar::no_length);
                    bar.set_style(words.clone());
                    bar.set_message(status);
                // The size of a pipe is not known, and the tool before it shows its own progress.
                } else if let total @ 1.. = progress.expected() {
                    let bar = bar.get_or_insert_with(|| {
                        indicatif::ProgressBar::new(total).with_style(style.clone())
                    });
                    bar.set_length(total);
                    bar.set_position(progress.done());
                }
            }
            bar.inspect(indicatif::ProgressBar::finish_and_clear);
        };
        Some(Self(Some((stop, std::thread::Builder::new().spawn(draw).ok()?))))
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // The bar is only decoration, so how its thread ended does not matter.
            let _ = thread.join();
        }
    }
}

/// Output that holds the progress bar, and takes it down before writing over it.
pub(crate) struct UntilOutput<W> {
    pub(crate) out: W,
    pub(crate) bar: Option<ProgressBar>,
    pub(crate) bar_hides_output: bool,
}

impl<W: Write> Write for UntilOutput<W> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.bar_hides_output {
            self.bar = None;
        }
        self.out.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
