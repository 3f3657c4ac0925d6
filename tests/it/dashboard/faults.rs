//! Answers that are late or never come: they lose no choice and move nothing, and each can be asked for again.

use super::browser::in_each_browser;
use super::{FIR, demo, with_regression};
use crate::support::{Server, example, repository};

#[test]
fn a_slow_or_failed_request_keeps_the_choices_and_the_page() {
    let server = demo();
    in_each_browser(|browser| {
        browser.open(&server, FIR);
        browser.text("#cures code", "amdgpu_waves_per_eu");
        browser.hold("/explain");
        browser.evaluate(
            "['#of-code', '[data-file=scalar]'].map((it) => document.querySelector(it).click())",
        );
        browser.release();
        browser.text("#live h3", "SGPRs");
        browser.text("#pressure-form", "in the compiled code");

        browser.refuse("/explain");
        browser.click("[data-file]", "Vector");
        browser.text("#status.failed", "did not answer");
        browser.text("#live h3", "SGPRs");
        browser.release();
        browser.click("#status button", "Try again");
        browser.text("#live h3", "VGPRs");
        browser.text("#pressure-form", "in the compiled code");
    });
}

#[test]
fn late_advice_moves_nothing_and_none_is_said_to_be_none() {
    let server = Server::start();
    in_each_browser(|browser| {
        let top = "document.getElementById('pressure').getBoundingClientRect().top + scrollY";
        browser.open(&server, "/analyze");
        browser.hold("/advise");
        browser.choose_files(&[&repository("examples/after/fir.mir")]);
        browser.text("#cures", "Trying changes");
        let before = browser.wait(top);
        browser.release();
        browser.text("#cures code", "amdgpu_waves_per_eu");
        assert_eq!(browser.wait(top), before);

        browser.refuse("/advise");
        browser.choose_files(&[&repository("examples/before/fir.mir")]);
        browser.text("#cures", "No advice could be worked out");
        browser.release();
        browser.click("#cures button", "Try again");
        browser.text("#cures", "No change of attributes or launch was found");
    });
}

#[test]
fn one_projects_verdict_does_not_wait_for_anothers() {
    let server = with_regression(|mir| mir, "sgemm");
    let upload = "/v1/projects/a-large-one/commits/a/modules?name=fir&wait=90";
    server.post(upload, example("allocated/before/fir.mir")).expect(200);
    in_each_browser(|browser| {
        browser.open(&server, "/");
        browser.text(".pill", "regression");
        browser.text(".pill", "inconclusive");
        browser.hold("a-large-one");
        // The page's script once more, now that the first project's answer is held back.
        browser.evaluate("[...document.querySelectorAll('.pill')].map((it) => it.remove()), import('/assets/site.js?again').then(() => true)");
        browser.text(".pill", "regression");
        assert_eq!(browser.count(".pill"), 1);
    });
}

#[test]
fn the_calculator_shows_that_its_answer_is_of_earlier_figures() {
    let server = Server::start();
    in_each_browser(|browser| {
        browser.open(&server, "/analyze");
        browser.hold("/analyze");
        browser.paste("#figures-form [name=vgprs]", "256");
        assert_eq!(browser.count("#calculated[aria-busy=true]"), 1);
        browser.release();
        browser.text("#calculated[aria-busy=false] #answer", "2of 8 waves");

        browser.refuse("/analyze");
        browser.paste("#figures-form [name=vgprs]", "512");
        browser.text("#calculated", "No answer");
        browser.release();
        browser.click("#calculated button", "Try again");
        browser.text("#answer", "4 waves per CU");
    });
}
