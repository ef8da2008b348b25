//! A small HTTP server on loopback, which answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub enum Reply {
    File(Vec<u8>),
    Status(u16),
    Redirect(&'static str),
    /// Promises the file, sends half of it and hangs up.
    Cut(Vec<u8>),
    /// Promises the file, sends half of it and waits.
    Stall(Vec<u8>),
    /// Waits without a word.
    Silence,
}

/// The request line and the headers of each request so far.
type Requests = Arc<Mutex<Vec<String>>>;

pub struct Server {
    pub url: String,
    requests: Requests,
}

impl Server {
    /// `reply` gets the target of a request, and how often that was asked for before.
    pub fn start(reply: impl Fn(&str, usize) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Requests::default();
        let shared = Arc::new((reply, requests.clone()));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || serve(stream, &shared.0, &shared.1));
            }
        });
        Self { url, requests }
    }

    /// The requests that hold `words`.
    pub fn count(&self, words: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request.contains(words)).count()
    }
}

fn serve(
    mut stream: TcpStream,
    reply: &impl Fn(&str, usize) -> Reply,
    requests: &Requests,
) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let target = request.split(' ').nth(1).unwrap_or_default();
    let earlier = {
        let mut requests = requests.lock().unwrap();
        requests.push(request.clone());
        requests.iter().filter(|other| other.split(' ').nth(1) == Some(target)).count() - 1
    };
    let reply = reply(target, earlier);
    let mut send = |head: &str, length: usize, body: &[u8]| {
        write!(stream, "HTTP/1.1 {head}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n")?;
        stream.write_all(body)
    };
    match &reply {
        Reply::File(file) => send("200 OK", file.len(), file)?,
        Reply::Status(status) => send(&format!("{status} No"), 0, &[])?,
        Reply::Redirect(to) => send(&format!("302 Found\r\nLocation: {to}"), 0, &[])?,
        Reply::Cut(file) | Reply::Stall(file) => {
            send("200 OK", file.len(), &file[..file.len() / 2])?
        }
        Reply::Silence => {}
    }
    if matches!(reply, Reply::Stall(_) | Reply::Silence) {
        stream.read_to_end(&mut Vec::new())?;
    }
    Ok(())
}
