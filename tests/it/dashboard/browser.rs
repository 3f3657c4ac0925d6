//! Headless Chromium and Firefox, driven over WebDriver.

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use fantoccini::actions::{
    InputSource, KeyAction, KeyActions, MOUSE_BUTTON_LEFT, MouseActions, PointerAction,
};
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::support::{Server, eventually, has_tool};

/// The browsers take this name for loopback, but unlike `localhost`, not for a secure origin.
const PLAIN_HOST: &str = "gauge.test";

pub struct Browser {
    driver: Child,
    client: Client,
    runtime: Runtime,
    origin: String,
    _profiles: tempfile::TempDir,
}

/// Runs the journey in each browser that is installed. CI has both.
pub fn in_each_browser(journey: impl Fn(&mut Browser)) {
    let firefox = json!({"moz:firefoxOptions": {"args": ["-headless", "--width=1366", "--height=900"], "prefs": {"network.proxy.type": 0, "network.dns.localDomains": PLAIN_HOST}}});
    for (driver, capabilities) in [("chromedriver", chromium(json!({}))), ("geckodriver", firefox)]
    {
        if let Some(mut browser) = Browser::start(driver, capabilities) {
            println!("with {driver}");
            journey(&mut browser);
            browser.expect_no_errors();
        }
    }
}

/// Only Chromium's window can be made so narrow.
pub fn on_a_phone() -> Option<Browser> {
    let metrics =
        json!({"width": 375, "height": 700, "pixelRatio": 1, "touch": false, "mobile": false});
    Browser::start("chromedriver", chromium(json!({"mobileEmulation": {"deviceMetrics": metrics}})))
}

pub fn in_the_dark() -> Option<Browser> {
    let mut capabilities = chromium(json!({}));
    let flags = capabilities["goog:chromeOptions"]["args"].as_array_mut().unwrap();
    flags.push("--blink-settings=preferredColorScheme=0".into());
    Browser::start("chromedriver", capabilities)
}

fn chromium(mut options: Value) -> Value {
    let resolver = format!("--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1");
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--no-proxy-server",
        "--disable-dev-shm-usage",
        "--disable-component-update",
        "--window-size=1366,1000",
        &resolver,
    ];
    // Chromium will not start as root with its sandbox.
    flags.extend(geteuid().is_root().then_some("--no-sandbox"));
    options["args"] = json!(flags);
    json!({"goog:chromeOptions": options})
}

impl Browser {
    fn start(program: &str, capabilities: Value) -> Option<Self> {
        if !has_tool(program) {
            return None;
        }
        let free_port = || TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (port, profiles, mut driver) =
            (free_port(), tempfile::tempdir().unwrap(), Command::new(program));
        driver
            .arg(format!("--port={port}"))
            .env("TMPDIR", profiles.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let driver = driver.process_group(0).spawn().unwrap();
        eventually("the driver listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(capabilities).unwrap());
        let client =
            runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        Some(Self { driver, client, runtime, origin: String::new(), _profiles: profiles })
    }

    /// Null if the page went away meanwhile.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.runtime
            .block_on(self.client.execute(&format!("return ({expression})"), Vec::new()))
            .unwrap_or_default()
    }

    /// Waits until the page has loaded and the expression has a value other than null or false.
    #[track_caller]
    pub fn wait(&mut self, expression: &str) -> Value {
        let mut value = Value::Null;
        let guarded = format!(
            "!document.body.dataset.left && document.readyState == 'complete' && ({expression})"
        );
        eventually(expression, || {
            value = self.evaluate(&guarded);
            !matches!(value, Value::Null | Value::Bool(false))
        });
        value
    }

    #[track_caller]
    pub fn open(&mut self, server: &Server, path: &str) {
        self.go(server.url.clone(), path);
    }

    /// As on a team's network: over plain http, and not at `localhost`.
    #[track_caller]
    pub fn open_by_name(&mut self, server: &Server, path: &str) {
        self.go(server.url.replace("127.0.0.1", PLAIN_HOST), path);
    }

    #[track_caller]
    fn go(&mut self, origin: String, path: &str) {
        self.expect_no_errors();
        self.runtime.block_on(self.client.goto(&format!("{origin}{path}"))).unwrap();
        self.origin = origin;
    }

    /// The page's requests whose URL has `part` get no answer until [`Self::release`].
    pub fn hold(&mut self, part: &str) {
        self.intercept(
            part,
            "new Promise((go) => held.push(go)).then(() => realFetch(...request))",
        );
    }

    /// They fail at once, until [`Self::release`].
    pub fn refuse(&mut self, part: &str) {
        self.intercept(part, "Promise.reject(new TypeError('Failed to fetch'))");
    }

    fn intercept(&mut self, part: &str, answer: &str) {
        self.wait(&format!(
            "window.realFetch ??= fetch.bind(window), window.held = [],
             window.fetch = (...request) => String(request[0]).includes({}) ? {answer} : realFetch(...request), true",
            json!(part)
        ));
    }

    pub fn release(&mut self) {
        self.wait("window.fetch = realFetch, held.splice(0).map((go) => go()), true");
    }

    /// What the clipboard has, as pasting into a field shows.
    pub fn clipboard(&mut self) -> String {
        self.wait("document.body.appendChild(document.createElement('textarea')).focus(), true");
        let keys = [Key::Control.into(), 'v'];
        let steps = (keys.map(|value| KeyAction::Down { value }).into_iter())
            .chain(keys.map(|value| KeyAction::Up { value }));
        let actions = steps.fold(KeyActions::new("keys".into()), KeyActions::then);
        self.runtime.block_on(self.client.perform_actions(actions)).unwrap();
        self.wait("document.activeElement.value || null").as_str().unwrap().into()
    }

    pub fn back(&mut self) {
        self.runtime.block_on(self.client.back()).unwrap();
    }

    /// Marks the page as one that the next action leaves, so that no wait takes it for the next page.
    #[track_caller]
    pub fn leave(&mut self) -> &mut Self {
        self.expect_no_errors();
        self.evaluate("document.body.dataset.left = 'yes', addEventListener('pageshow', () => delete document.body.dataset.left)");
        self
    }

    /// The page's path and query.
    pub fn path(&mut self) -> String {
        self.wait("location.href").as_str().unwrap().replacen(&self.origin, "", 1)
    }

    /// The text of the first element that matches and contains `part`, once there is one in sight.
    #[track_caller]
    pub fn text(&mut self, selector: &str, part: &str) -> String {
        self.wait(&format!("{}?.textContent", find(selector, part))).as_str().unwrap().into()
    }

    pub fn value(&mut self, selector: &str) -> String {
        self.wait(&format!("document.querySelector({})?.value", json!(selector)))
            .as_str()
            .unwrap()
            .into()
    }

    pub fn count(&mut self, selector: &str) -> u64 {
        self.wait(&format!("document.querySelectorAll({}).length", json!(selector)))
            .as_u64()
            .unwrap()
    }

    /// Clicks a link or a button that leads to another page.
    #[track_caller]
    pub fn follow(&mut self, selector: &str, part: &str) {
        let point = self.point(selector, part, 0.5);
        self.leave().drag(&[[point; 2]]);
        self.wait("true");
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str, part: &str) {
        let point = self.point(selector, part, 0.5);
        self.drag(&[[point; 2]]);
    }

    /// The point of an element that is this far across it, once it is in view and no late answer can move it.
    #[track_caller]
    pub fn point(&mut self, selector: &str, part: &str, across: f64) -> [f64; 2] {
        let point = self.wait(&format!(
            "!document.querySelector('[aria-busy=true]') && (element => {{
                 element?.scrollIntoView({{block: 'nearest'}});
                 const box = element?.getClientRects()[0];
                 return box && [box.x + box.width * {across}, box.y + box.height / 2].map(Math.round);
             }})({})",
            find(selector, part)
        ));
        serde_json::from_value(point).unwrap()
    }

    /// For each pair, presses the mouse at the first point and lets go at the second.
    pub fn drag(&mut self, strokes: &[[[f64; 2]; 2]]) {
        let to =
            |[x, y]: [f64; 2]| PointerAction::MoveTo { duration: Some(Default::default()), x, y };
        let (down, up) = (
            PointerAction::Down { button: MOUSE_BUTTON_LEFT },
            PointerAction::Up { button: MOUSE_BUTTON_LEFT },
        );
        let steps =
            strokes.iter().flat_map(|&[from, end]| [to(from), down.clone(), to(end), up.clone()]);
        let actions = steps.fold(MouseActions::new("mouse".into()), MouseActions::then);
        self.runtime.block_on(self.client.perform_actions(actions)).unwrap();
    }

    /// Types into the element that has the focus.
    pub fn type_text(&mut self, text: &str) {
        let steps =
            text.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        let actions = steps.fold(KeyActions::new("keys".into()), KeyActions::then);
        self.runtime.block_on(self.client.perform_actions(actions)).unwrap();
    }

    /// Puts text in a field, as pasting does.
    pub fn paste(&mut self, selector: &str, text: &str) {
        self.wait(&format!(
            "(field => field && (field.value = {}, field.dispatchEvent(new Event('input', {{bubbles: true}}))))({})",
            json!(text),
            find(selector, "")
        ));
    }

    pub fn choose_files(&mut self, paths: &[&Path]) {
        let paths = Vec::from_iter(paths.iter().map(|path| path.to_str().unwrap())).join("\n");
        let choose =
            async { self.client.find(Locator::Css("[type=file]")).await?.send_keys(&paths).await };
        self.runtime.block_on(choose).unwrap();
    }

    #[track_caller]
    pub fn focus(&mut self, selector: &str) {
        self.wait(&format!("(element => element && !element.focus())({})", find(selector, "")));
    }

    /// A page shows its scripts' failures, and what its content security policy refused.
    #[track_caller]
    pub fn expect_no_errors(&mut self) {
        assert_eq!(
            self.evaluate("document.getElementById('broken')?.textContent || null"),
            Value::Null
        );
    }
}

fn find(selector: &str, part: &str) -> String {
    let (selector, part) = (json!(selector), json!(part));
    format!(
        "[...document.querySelectorAll({selector})].find(e => !e.closest('[hidden]') && e.textContent.includes({part}))"
    )
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let page =
                self.evaluate("location.href + '\\n' + document.body.innerText.slice(0, 2000)");
            eprintln!("--- the page\n{}", page.as_str().unwrap_or_default());
        }
        killpg(Pid::from_raw(self.driver.id().cast_signed()), Signal::SIGKILL).ok();
        self.driver.wait().ok();
    }
}
