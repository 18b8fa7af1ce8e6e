//! Test results in the JUnit XML that CI systems read.

use std::time::Duration;

pub struct Case {
    pub name: String,
    pub file: String,
    pub time: Duration,
    /// Where it failed, and why.
    pub failure: Option<(String, String)>,
}

pub fn report(suite: &str, cases: &[Case]) -> String {
    let failures = cases.iter().filter(|case| case.failure.is_some()).count();
    let time: Duration = cases.iter().map(|case| case.time).sum();
    let totals =
        format!(r#"tests="{}" failures="{failures}" errors="0" time="{:.3}""#, cases.len(), time.as_secs_f64());
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite name=\"{suite}\" {totals}>\n"
    );
    for case in cases {
        let (name, file, time) = (escape(&case.name), escape(&case.file), case.time.as_secs_f64());
        xml += &format!(r#"    <testcase name="{name}" classname="{file}" file="{file}" time="{time:.3}""#);
        xml += &match &case.failure {
            None => "/>\n".to_owned(),
            Some((place, message)) => {
                let [summary, place, message] =
                    [message.lines().next().unwrap_or_default(), place, message].map(escape);
                format!(">\n      <failure message=\"{summary}\">{place}\n{message}</failure>\n    </testcase>\n")
            }
        };
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

/// XML has no way to write most control characters.
fn escape(text: &str) -> String {
    let is_forbidden = |c: char| (c < ' ' && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(is_forbidden, "\u{fffd}")
}
