//! Headless Chromium, driven over the DevTools protocol's pipe: JSON messages with a NUL after each.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Server, eventually};

const PROGRAMS: [&str; 4] = ["chromium", "chromium-browser", "google-chrome", "chrome"];

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    last_id: u64,
    origin: String,
    /// Exceptions, console errors, refused loads and open dialogs.
    pub errors: Vec<String>,
    _profile: TempDir,
}

impl Browser {
    /// None if Chromium is not installed, which in CI is a failure.
    pub fn start() -> Option<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut candidates =
            std::env::split_paths(&path).flat_map(|folder| PROGRAMS.map(|name| folder.join(name)));
        let Some(program) = candidates.find(|program| program.is_file()) else {
            assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "Chromium is not installed");
            // The test harness would swallow `eprintln!`.
            std::io::stderr().write_all(b"skipped: Chromium is not installed\n").unwrap();
            return None;
        };
        let profile = TempDir::new().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#]).arg(program);
        shell.args(["--headless", "--remote-debugging-pipe", "--no-first-run", "--disable-gpu"]);
        shell.args(["--disable-background-networking", "--disable-component-update"]);
        shell.args(["--no-proxy-server", "--disable-dev-shm-usage", "--window-size=1366,900"]);
        shell.arg(format!("--user-data-dir={}", profile.path().display()));
        // Chromium will not start as root with its sandbox.
        shell.args(geteuid().is_root().then_some("--no-sandbox")).arg("about:blank");
        let mut child =
            shell.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn().unwrap();

        let (output, (sender, messages)) =
            (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let texts = output.split(0).map_while(Result::ok);
            let mut parsed = texts.map_while(|text| serde_json::from_slice(&text).ok());
            parsed.try_for_each(|message| sender.send(message)).ok();
        });
        let (origin, errors) = Default::default();
        let mut browser =
            Self { child, messages, session: None, last_id: 0, origin, errors, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for method in ["Page.enable", "Runtime.enable", "Log.enable"] {
            browser.call(method, json!({}));
        }
        Some(browser)
    }

    /// Gives the result, or null if the page went away meanwhile.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.child.stdin.as_ref().unwrap().write_all(format!("{command}\0").as_bytes()).unwrap();
        loop {
            let message = self.messages.recv_timeout(Duration::from_secs(120));
            let mut message =
                message.unwrap_or_else(|why| panic!("{method}: {why}: {:?}", self.errors));
            let details = &message["params"];
            let is_error = match message["method"].as_str() {
                Some("Runtime.exceptionThrown" | "Page.javascriptDialogOpening") => true,
                Some("Runtime.consoleAPICalled") => details["type"] == "error",
                Some("Log.entryAdded") => details["entry"]["level"] == "error",
                _ => false,
            };
            self.errors.extend(is_error.then(|| details.to_string()));
            if message["id"] == self.last_id {
                return message["result"].take();
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true});
        self.call("Runtime.evaluate", params)["result"]["value"].take()
    }

    /// Waits until the page has loaded and the expression has a value other than null or false.
    #[track_caller]
    pub fn wait(&mut self, expression: &str) -> Value {
        let mut value = Value::Null;
        let guarded =
            format!("!window.left && document.readyState == 'complete' && ({expression})");
        eventually(expression, || {
            value = self.evaluate(&guarded);
            !matches!(value, Value::Null | Value::Bool(false))
        });
        value
    }

    pub fn open(&mut self, server: &Server, path: &str) {
        self.origin.clone_from(&server.url);
        self.leave();
        self.call("Page.navigate", json!({"url": format!("{}{path}", server.url)}));
        self.wait("true");
    }

    /// Marks the page as one that the next action leaves, so that no wait takes it for the next page.
    pub fn leave(&mut self) -> &mut Self {
        self.evaluate("window.left = true");
        self
    }

    /// The page's path and query.
    pub fn path(&mut self) -> String {
        self.wait("location.href").as_str().unwrap().replacen(&self.origin, "", 1)
    }

    /// The text of the first element that matches and contains `part`, once there is one.
    #[track_caller]
    pub fn text(&mut self, selector: &str, part: &str) -> String {
        self.wait(&format!("{}?.textContent", find(selector, part))).as_str().unwrap().into()
    }

    /// Clicks a link or a button that leads to another page.
    #[track_caller]
    pub fn follow(&mut self, selector: &str, part: &str) {
        let point = self.point(selector, part, 0.5);
        self.leave().click_at(point);
        self.wait("true");
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str, part: &str) {
        let point = self.point(selector, part, 0.5);
        self.click_at(point);
    }

    /// The point of an element that is this far across it, once it is in view.
    #[track_caller]
    pub fn point(&mut self, selector: &str, part: &str, across: f64) -> Value {
        self.wait(&format!(
            "(element => {{
                 element?.scrollIntoView({{block: 'nearest'}});
                 const box = element?.getClientRects()[0];
                 return box && [box.x + box.width * {across}, box.y + box.height / 2];
             }})({})",
            find(selector, part)
        ))
    }

    pub fn click_at(&mut self, point: Value) {
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let (x, y, button) =
                (&point[0], &point[1], if kind == "mouseMoved" { "none" } else { "left" });
            let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: &str) {
        let (code, text) = if key == "Enter" { (13, "\r") } else { (0, "") };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    #[track_caller]
    pub fn focus(&mut self, selector: &str) {
        self.wait(&format!("(element => element && !element.focus())({})", find(selector, "")));
    }

    /// Types into the element that has the focus.
    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    #[track_caller]
    pub fn expect_no_errors(&mut self) {
        self.evaluate("0");
        assert!(self.errors.is_empty(), "{:#?}", self.errors);
    }
}

fn find(selector: &str, part: &str) -> String {
    let (selector, part) = (json!(selector), json!(part));
    format!("[...document.querySelectorAll({selector})].find(e => e.textContent.includes({part}))")
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the browser's errors\n{:#?}", self.errors);
        }
        killpg(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGKILL).ok();
        self.child.wait().ok();
    }
}
