//! Headless Chromium, driven through its DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub struct Chromium {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    _profile: tempfile::TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        // It reads descriptor 3 and writes 4. As root it starts only without its sandbox.
        let script = "exec timeout 600 chromium --headless --disable-gpu --disable-quic --no-first-run \
            --disable-background-networking --disable-component-update --disable-sync --remote-debugging-pipe \
            $([ $(id -u) = 0 ] && echo --no-sandbox) --user-data-dir=\"$0\" 3<&0 4>&1 >/dev/null 2>&1";
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut chromium = Self { process, replies, session: Value::Null, calls: 0, _profile: profile };
        let target = chromium.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        chromium.session =
            chromium.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        chromium.call("Runtime.enable", json!({}));
        chromium.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        chromium.resize(1440, 900);
        chromium
    }

    /// An exception in the page fails the test.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has ended");
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            assert!(reply["method"] != "Runtime.exceptionThrown", "{reply}");
            if reply["id"] == self.calls {
                return reply["result"].take();
            }
        }
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// In the script, `all` gives the elements of a selector.
    pub fn evaluate(&mut self, script: &str) -> Value {
        let expression = format!("{{ const all = (selector) => [...document.querySelectorAll(selector)]; {script} }}");
        let mut reply = self
            .call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true, "awaitPromise": true}));
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}");
        reply["result"]["value"].take()
    }

    /// Returns the first value that is neither null nor false.
    #[track_caller]
    pub fn wait_for(&mut self, script: &str) -> Value {
        let start = Instant::now();
        while start.elapsed() < Duration::from_secs(60) {
            match self.evaluate(script) {
                Value::Null | Value::Bool(false) => std::thread::sleep(Duration::from_millis(10)),
                value => return value,
            }
        }
        panic!("{script} stayed false at {}", self.evaluate("location.hash + ' ' + document.title"))
    }

    /// Loads a page anew. Returns the milliseconds until it has drawn a chosen instruction.
    pub fn open(&mut self, page: &Path, hash: &str) -> f64 {
        self.call("Page.navigate", json!({"url": "about:blank"}));
        self.wait_for("location.href === 'about:blank'");
        self.call("Page.navigate", json!({"url": format!("file://{}{hash}", page.display())}));
        let drawn = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))";
        self.wait_for(&format!("all('#code .current').length > 0 && {drawn}")).as_f64().unwrap()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // It ends when its pipe closes.
        drop(self.process.stdin.take());
        drop(self.process.wait());
    }
}
