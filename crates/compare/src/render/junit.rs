//! For CI systems' test reports: a case for the verdict, one for each reason and one for each kernel.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::words::{self, printable};
use crate::{Comparison, KernelStatus, Row, Verdict};

struct Case {
    class: String,
    name: String,
    /// The element that says why the case did not pass, and its message.
    outcome: Option<(&'static str, String)>,
    lines: Vec<String>,
}

pub fn render(comparison: &Comparison) -> io::Result<String> {
    // The verdict is a case of its own, so that a report whose rows were filtered cannot look green.
    let verdict = Case {
        class: "wavegauge".to_owned(),
        name: "verdict".to_owned(),
        outcome: match comparison.verdict {
            Verdict::Pass => None,
            Verdict::Regression => Some(("failure", words::headline(comparison))),
            Verdict::Inconclusive => Some(("error", words::headline(comparison))),
        },
        lines: (words::context(comparison, str::to_owned).into_iter())
            .chain([words::summary(comparison), words::coverage(comparison)])
            .chain(comparison.warnings.iter().map(|w| format!("warning: {}", w.message)))
            .collect(),
    };
    let reasons = comparison.reasons.iter().enumerate().map(|(index, reason)| Case {
        class: reason.module.clone().unwrap_or_else(|| "wavegauge".to_owned()),
        name: format!("{} (reason {})", reason.code, index + 1),
        outcome: Some(("error", reason.message.clone())),
        lines: vec![reason.message.clone()],
    });
    let cases: Vec<Case> =
        [verdict].into_iter().chain(reasons).chain(comparison.kernels.iter().map(kernel)).collect();

    let number = |element: &str| {
        cases
            .iter()
            .filter(|c| c.outcome.as_ref().is_some_and(|o| o.0 == element))
            .count()
            .to_string()
    };
    let counts = [cases.len().to_string(), number("failure"), number("error"), number("skipped")];
    let attributes = || {
        let counts = ["tests", "failures", "errors", "skipped"].into_iter().zip(&counts);
        [("name", "wavegauge")].into_iter().chain(counts.map(|(key, value)| (key, value.as_str())))
    };
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(attributes()).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(attributes());
        suite.write_inner_content(|xml| cases.iter().try_for_each(|case| write_case(xml, case)))?;
        Ok(())
    })?;
    Ok(String::from_utf8_lossy(&xml.into_inner()).into_owned() + "\n")
}

fn kernel(row: &Row) -> Case {
    let outcome = match row.status {
        _ if row.fails() => Some("failure"),
        _ if !row.doubts.is_empty() => Some("skipped"),
        KernelStatus::Regressed | KernelStatus::Uncompared | KernelStatus::Removed => {
            Some("skipped")
        }
        _ => None,
    };
    let status = format!("{} ({})", words::status(row), words::basis(row));
    let lines = [status, words::changes(row)].into_iter().chain(words::remarks(row));
    Case {
        class: format!("{} ({})", row.module, words::build(row)),
        name: row.name.clone(),
        outcome: outcome.map(|element| (element, words::status(row))),
        lines: lines.filter(|line| !line.is_empty()).collect(),
    }
}

fn write_case(xml: &mut Writer<Vec<u8>>, case: &Case) -> io::Result<()> {
    let text = case.lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
    xml.create_element("testcase")
        .with_attribute(("classname", printable(&case.class).as_str()))
        .with_attribute(("name", printable(&case.name).as_str()))
        .write_inner_content(|xml| {
            let element = match &case.outcome {
                Some((element, message)) => {
                    xml.create_element(*element).with_attribute(("message", &*printable(message)))
                }
                None => xml.create_element("system-out"),
            };
            element.write_text_content(BytesText::new(&text)).map(drop)
        })
        .map(drop)
}
