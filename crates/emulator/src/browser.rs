//! Opens a page in Chromium, or in `WOODLOT_TEST_BROWSER`.

use std::path::Path;
use std::process::Command;

/// The page's document, once a real browser has loaded it. A GPU host may have no browser.
pub fn rendered(page: &Path) -> Option<String> {
    let browser = std::env::var_os("WOODLOT_TEST_BROWSER").unwrap_or("chromium".into());
    let profile = tempfile::tempdir().unwrap();
    let mut command = Command::new(browser);
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args(["--disable-background-networking", "--disable-component-update"]);
    #[cfg(unix)]
    // SAFETY: geteuid has no preconditions.
    command.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", profile.path().display()));
    let output = command.arg("--dump-dom").arg(format!("file://{}", page.display())).output();
    let may_lack_it = std::env::var_os("WOODLOT_TEST_GPU").is_some_and(|value| value == "1");
    if output.is_err() && may_lack_it {
        return None;
    }
    let output = output.expect("install chromium, or name a browser in WOODLOT_TEST_BROWSER");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}
