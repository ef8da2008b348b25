//! Runs the tools, and reads what they write.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A run that takes longer has hung.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// A command that is being put together.
pub struct Tool {
    command: Command,
    stdin: Vec<u8>,
}

/// One of our tools, with the arguments that follow its name, split at spaces:
/// `tool("stack-fold --to svg").arg(path).run()`. No symbol path or proxy is set.
pub fn tool(line: &str) -> Tool {
    let mut words = line.split_whitespace();
    let name = words.next().expect("a tool's name");
    let mut tool = peer(assert_cmd::cargo::cargo_bin(name)).args(words);
    for name in ["_NT_SYMBOL_PATH", "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
        tool.command.env_remove(name).env_remove(name.to_lowercase());
    }
    tool
}

/// Another program, found on `PATH`. Running it fails the test if it is not there.
pub fn peer(program: impl AsRef<OsStr>) -> Tool {
    Tool { command: Command::new(program), stdin: Vec::new() }
}

/// Runs `line` in `folder`, as if it were pasted into bash or `cmd`.
#[track_caller]
pub fn paste(line: &str, folder: &Path) -> Outcome {
    #[cfg(unix)]
    let shell = peer("bash").args(["-o", "pipefail", "-c", line]);
    #[cfg(windows)]
    let shell = {
        let mut cmd = peer("cmd");
        std::os::windows::process::CommandExt::raw_arg(&mut cmd.command, format!("/C {line}"));
        cmd
    };
    shell.env("PATH", path_with_tools(folder)).env("_NT_SYMBOL_PATH", "").in_folder(folder).run()
}

/// `PATH`, with our tools and `folder` first.
pub fn path_with_tools(folder: &Path) -> OsString {
    let tool = std::path::absolute(assert_cmd::cargo::cargo_bin("stackpipe")).unwrap();
    let first = [tool.parent().unwrap().into(), folder.into()];
    let rest = std::env::var_os("PATH").unwrap();
    std::env::join_paths(first.into_iter().chain(std::env::split_paths(&rest))).unwrap()
}

impl Tool {
    /// Adds one argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets the working folder.
    pub fn in_folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Sets what it gets through a pipe on stdin; otherwise that is empty.
    pub fn stdin(self, bytes: impl AsRef<[u8]>) -> Self {
        Self { stdin: bytes.as_ref().to_vec(), ..self }
    }

    /// Runs it to its end. A panic, a signal or a hang fails the test.
    #[track_caller]
    pub fn run(self) -> Outcome {
        pipe([self])
    }
}

/// Runs tools as a shell runs `a | b | c`: the status is the last one's, and stderr is shared.
#[track_caller]
pub fn pipe(tools: impl IntoIterator<Item = Tool>) -> Outcome {
    let mut tools: Vec<Tool> = tools.into_iter().collect();
    let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
    let (input, last) = (std::mem::take(&mut tools[0].stdin), tools.len() - 1);
    let description = format!("{:?}", tools.iter().map(|tool| &tool.command).collect::<Vec<_>>());
    let mut children: Vec<Child> = Vec::new();
    for (index, Tool { mut command, .. }) in tools.into_iter().enumerate() {
        let upstream = children.last_mut().and_then(|child| child.stdout.take());
        command.stdin(upstream.map_or_else(Stdio::piped, Stdio::from));
        command.stdout(if index == last {
            stdout.try_clone().unwrap().into()
        } else {
            Stdio::piped()
        });
        command.stderr(stderr.try_clone().unwrap());
        children.push(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")));
    }
    let mut stdin = children[0].stdin.take().unwrap();
    // A tool may stop reading early, so a failed write says nothing.
    std::thread::spawn(move || stdin.write_all(&input));
    let codes = wait_for_all(&mut children, &description);
    let stderr = String::from_utf8_lossy(&contents(stderr)).into_owned();
    let crashed = codes.contains(&None) || stderr.contains("panicked at");
    assert!(!crashed, "{description} crashed:\n{stderr}");
    Outcome { code: codes[last].unwrap(), stdout: contents(stdout), stderr }
}

#[track_caller]
fn wait_for_all(children: &mut [Child], description: &str) -> Vec<Option<i32>> {
    let start = Instant::now();
    while children.iter_mut().any(|child| child.try_wait().unwrap().is_none()) {
        if start.elapsed() > TIME_LIMIT {
            children.iter_mut().for_each(|child| child.kill().unwrap());
            panic!("{description} hangs");
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    children.iter_mut().map(|child| child.wait().unwrap().code()).collect()
}

fn contents(mut file: File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    bytes
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The exit status.
    pub code: i32,
    /// The output.
    pub stdout: Vec<u8>,
    /// The messages.
    pub stderr: String,
}

impl Outcome {
    /// Checks the exit status. Without this, the methods that give the output expect 0.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "wrong exit status; stderr:\n{}", self.stderr);
        Self { code: 0, ..self }
    }

    /// Checks that the messages hold `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "stderr lacks {words:?}:\n{}", self.stderr);
        self
    }

    /// Checks for exit status 1, no output, and a message that holds `words`.
    #[track_caller]
    pub fn fails(self, words: &str) -> Self {
        let outcome = self.exits(1).says(words);
        assert!(outcome.stdout.is_empty(), "a failed run wrote {} bytes", outcome.stdout.len());
        outcome
    }

    /// Checks that bad input gave a result, or else a message.
    #[track_caller]
    pub fn survives(self) {
        assert!(matches!(self.code, 0 | 1 | 3), "status {}: {}", self.code, self.stderr);
        assert!(self.code == 0 || !self.stderr.is_empty(), "it failed without a word");
    }

    /// The output.
    #[track_caller]
    pub fn bytes(self) -> Vec<u8> {
        self.exits(0).stdout
    }

    /// The output as text.
    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.bytes()).expect("the output is UTF-8")
    }

    /// The output as one JSON value.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_slice(&self.bytes()).expect("the output is JSON")
    }

    /// The output as one JSON value a line.
    #[track_caller]
    pub fn json_lines(self) -> Vec<serde_json::Value> {
        self.text()
            .lines()
            .map(|line| serde_json::from_str(line).expect("a line of JSON"))
            .collect()
    }

    /// The output as folded stacks with whole weights.
    #[track_caller]
    pub fn folded(self) -> Folded {
        let mut stacks = Folded::new();
        for line in self.text().lines() {
            let (stack, weight) = line.rsplit_once(' ').expect("a stack and a weight");
            let repeated = stacks.insert(stack.to_owned(), weight.parse().expect("a whole weight"));
            assert_eq!(repeated, None, "two lines for {stack}");
        }
        stacks
    }
}

/// The weight of each stack.
pub type Folded = BTreeMap<String, i64>;

/// The expected value for [`Outcome::folded`]. Equal stacks add up.
pub fn folded<S: Into<String>>(stacks: impl IntoIterator<Item = (S, i64)>) -> Folded {
    let mut sums = Folded::new();
    for (stack, weight) in stacks {
        *sums.entry(stack.into()).or_default() += weight;
    }
    sums
}

/// The seeds of a mutation test: `count` of them, or as many as `STACKPIPE_MUTATIONS` says.
pub fn mutation_seeds(count: u64) -> std::ops::Range<u64> {
    0..std::env::var("STACKPIPE_MUTATIONS").map_or(count, |count| count.parse().unwrap())
}

/// `bytes` as a gzip file.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A temporary folder.
pub struct Scratch(tempfile::TempDir);

/// A new [`Scratch`], which is deleted when it is dropped.
pub fn scratch() -> Scratch {
    Scratch(tempfile::tempdir().unwrap())
}

impl Scratch {
    /// The path of a file in it; `""` gives the folder itself.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, bytes)).unwrap();
        path
    }
}

/// A path under `fixtures/`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// A real file under `$STACKPIPE_SAMPLES`, for tests marked `#[ignore]`.
#[track_caller]
pub fn sample(name: &str) -> PathBuf {
    let folder = std::env::var_os("STACKPIPE_SAMPLES").expect("STACKPIPE_SAMPLES is set");
    let path = Path::new(&folder).join(name);
    assert!(path.exists(), "{} is missing", path.display());
    path
}
