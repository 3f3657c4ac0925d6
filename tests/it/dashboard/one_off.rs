//! `/analyze`: files, pasted text and the calculator, none of which may undo another.

use fantoccini::key::Key;

use super::SELECTED;
use super::browser::in_each_browser;
use crate::support::{Server, example, repository};

fn text_of(path: &str) -> String {
    String::from_utf8(example(path)).unwrap()
}

#[test]
fn work_is_not_lost_and_files_combine_with_pasted_text() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    in_each_browser(|browser| {
        browser.open(&server, "/analyze");
        let (junk, fir) = (folder.path().join("notes.pdf"), text_of("after/fir.mir"));
        std::fs::write(&junk, b"%PDF-1.7\0\0").unwrap();
        browser.paste("textarea", &fir);
        browser.choose_files(&[&junk]);
        browser.text("#status.failed", "notes.pdf: it is a PDF");
        assert_eq!(browser.value("textarea"), fir);
        browser.click("#chosen button", "notes.pdf");
        browser.text("#figures", "predicted");

        browser.paste("#upload [name=target]", "gfx942");
        browser.text("#status", "The inputs have changed");
        assert_eq!(browser.count("#explanation[hidden]"), 1);
        browser.click("#upload button", "Analyse");
        browser.text("#caveats", "“Target” makes it gfx942, where the file says gfx90a");
        browser.choose_files(&[&repository("examples/binaries/after/fir.hsaco")]);
        browser.text("#status.failed", "the field “Target” is for gfx942");
        assert_eq!(browser.value("#upload [name=target]"), "gfx942");
        browser.paste("#upload [name=target]", "");
        browser.click("#upload button", "Analyse");
        browser.text("#advice", "over the allocator's budget of 64");
        assert!(browser.text("#figures", "measured").contains("gfx90a, wave64"));
        browser.paste("#figures-form [name=vgprs]", "130.0");
        browser.click("#figures-form button", "Calculate");
        browser.text("#answer", "3of 8 waves");
        browser.text("#advice", "budget of 64");
        assert!(browser.path().contains("vgprs=130"));

        browser.choose_files(&[&repository("examples/binaries/before/fir.hsaco")]);
        browser.text("#advice", "different builds");

        browser.click("#chosen button", "fir.hsaco");
        browser.paste("textarea", &text_of("after/histogram.mir"));
        browser.click("#upload button", "Analyse");
        browser.text("#figures", "32 KiB");
        browser.evaluate("(select => (select.selectedIndex = 0, select.onchange()))(document.querySelector('#functions select'))");
        browser.text("#figures", "8 KiB");
        browser.paste("#upload [name=workgroup_size]", "512.0");
        browser.click("#upload button", "Analyse");
        browser.text("#caveats", "“Workgroup size” launches it with 512");
        browser.text("#advice", "It was not compiled for this workgroup size");
        browser.text("#curves figcaption", "512: 0 waves");
        browser.text("#figures", "8 KiB");

        browser.paste("textarea", "---\nname: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n");
        browser.click("#upload button", "Analyse");
        browser.text("#status.failed", "the field “Target”");

        let gone = folder.path().join("gone.mir");
        std::fs::write(&gone, text_of("before/fir.mir")).unwrap();
        browser.paste("textarea", "");
        browser.paste("#upload [name=workgroup_size]", "");
        browser.choose_files(&[&gone]);
        browser.text("#functions option", "fir");
        std::fs::remove_file(&gone).unwrap();
        browser.click("#upload button", "Analyse");
        browser.text("#status.failed", "gone.mir is a folder, or has changed on disk");
    });
}

#[test]
fn a_second_drop_adds_to_the_first_and_a_fault_is_laid_to_its_file() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let histogram = text_of("after/histogram.mir");
    let cut = folder.path().join("cut.mir");
    std::fs::write(&cut, &histogram[..histogram.rfind("---\nname:").unwrap()]).unwrap();
    in_each_browser(|browser| {
        browser.open(&server, "/analyze");
        browser.choose_files(&[&repository("examples/after/fir.mir")]);
        browser.text("#figures", "predicted");
        browser.choose_files(&[&repository("examples/binaries/after/fir.hsaco")]);
        browser.text("#figures", "measured");
        browser.text("#pressure-form", "in the MIR");
        browser.click("#chosen button", "fir.mir");
        browser.text("#pressure-form", "in the compiled code");

        browser.paste("textarea", &text_of("after/fir.mir").replacen("S_ENDPGM 0", "= = 0", 1));
        browser.click("#upload button", "Analyse");
        browser.text("#status.failed", "this: the pasted text: line ");
        browser.choose_files(&[&repository("tests/binaries/kernels.ll")]);
        browser.text("#status.failed", "kernels.ll: it is LLVM IR");

        browser.open(&server, "/analyze");
        browser.choose_files(&[&cut]);
        browser.text("#caveats", "It was not read in full");
        browser.click("#chosen button", "cut.mir");
        assert_eq!(browser.count("#explanation[hidden]"), 1);
    });
}

#[test]
fn a_listing_of_any_length_has_only_the_rows_in_view() {
    let (server, long) = (Server::start(), tempfile::NamedTempFile::new().unwrap());
    let body = "    S_NOP 0\n".repeat(99_999);
    std::fs::write(
        &long,
        format!("# -mcpu=gfx942\n---\nname: long\nbody: |\n  bb.0:\n{body}    S_ENDPGM 0\n...\n"),
    )
    .unwrap();
    in_each_browser(|browser| {
        browser.open(&server, "/analyze");
        browser.choose_files(&[long.path()]);
        browser.text(SELECTED, "S_NOP");
        browser.focus("#listing");
        browser.type_text(&Key::End);
        assert!(browser.text(SELECTED, "S_ENDPGM").starts_with("100005"));
        assert!(browser.count("#listing [role=option]") < 60);
    });
}

#[test]
fn the_calculator_shows_what_a_link_says_and_names_what_is_wrong() {
    let server = Server::start();
    in_each_browser(|browser| {
        for (query, answer) in [
            (
                "target=gfx90a&vgprs=130&agprs=&workgroup_size=256&utm_source=x",
                "128 VGPRs would give 4.",
            ),
            ("target=gfx1100&vgprs=96&workgroup_size=256", "64 waves per WGP"),
            ("target=gfx942&vgprs=8", "a SIMD has no slot for another wave"),
            ("target=gfx942&vgprs=9", "this is at the best one"),
            ("target=gfx942&vgprs=96&workgroup_size=512", "Only whole workgroups run"),
            ("target=gfx942&features=%2Bturbo", "no feature 'turbo'"),
            ("target=gfx942&lds_bytes=70000", "more LDS than a workgroup can have"),
            ("target=gfx942&sgprs=1e99", "SGPRs must be a whole number"),
            ("target=fiji&sgprs=110&trap_handler=false&features=%2Bxnack", "For gfx803"),
        ] {
            browser.open(&server, &format!("/analyze?{query}"));
            browser.text("#answer", answer);
            browser.wait(
                "document.getElementById('answer').getBoundingClientRect().bottom <= innerHeight",
            );
        }
        let shown = ["target", "trap_handler", "features"]
            .map(|name| browser.value(&format!("#figures-form [name={name}]")));
        assert_eq!(shown, ["fiji", "false", "+xnack"]);
        let waves = browser.text("#answer b", "");
        browser.text("#calculator-curves figcaption", &format!("110: {waves} waves"));
    });
}
