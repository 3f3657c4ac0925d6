use model::text::decode;
use model::{ErrorKind, Stage};

use super::*;
use crate::mir::print_module;
use crate::mir::{EVERY_FORM, parse_function, with_body};

fn read_and_print(bytes: &[u8], limits: &Limits) -> Result<String> {
    let source = decode(bytes);
    let module = Module::split(&source, limits)?;
    let functions = module
        .documents
        .iter()
        .map(|document| document.parse(limits))
        .collect::<Result<Vec<_>>>()?;
    print_module(module.preamble, &module.ir, &functions)
}

fn printed(text: &str) -> String {
    read_and_print(text.as_bytes(), &Limits::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(text: &str) -> Error {
    read_and_print(text.as_bytes(), &Limits::default()).expect_err(text)
}

#[test]
fn every_form_prints_as_it_was_written() {
    assert_eq!(printed(EVERY_FORM), EVERY_FORM);
}

#[test]
fn a_file_saved_another_way_reads_the_same() {
    let windows = EVERY_FORM.replace('\n', "\r\n");
    let utf16: Vec<u8> =
        format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        windows.clone().into_bytes(),
        format!("\u{feff}{EVERY_FORM}").into_bytes(),
        utf16,
        EVERY_FORM.replace('\n', "\r").into_bytes(),
        EVERY_FORM
            .replace("$exec\n", "$exec \t\n")
            .replace(" }\n", " }  \n")
            .replace("|\n", "|  \n")
            .into_bytes(),
        EVERY_FORM.strip_suffix("\n...\n").unwrap().into(),
        format!("{EVERY_FORM}---\n========== SCHEDULING DAG ==========\nnode 0 %0: [COPY\n")
            .into_bytes(),
        EVERY_FORM.replacen('#', ";", 1).into_bytes(),
    ];
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(
            read_and_print(form, &Limits::default()).unwrap().replace("}  \n", "}\n"),
            EVERY_FORM,
            "form {index}"
        );
    }
}

#[test]
fn handwritten_shortcuts_are_understood() {
    let text = "name: f\nbody: |\n bb.0:\n  %0 : vgpr_32 = IMPLICIT_DEF ; why\n  S_CBRANCH_SCC1 %bb.2, /* taken */ implicit undef $scc\n\
                \x20bb.1:\n  S_ENDPGM 0\n bb.2:\n  S_NOP 0, implicit %1\n bb.3:\nregisters:\n- id: 1\n  class: sreg_32\n...\nname: g\nbody: |\n bb.0:\n";
    let func = parse_function(text);
    let successors = |position: usize| {
        func.successors(func.layout[position]).map(|to| func.blocks[to].number).collect::<Vec<_>>()
    };
    assert_eq!([0, 1, 2, 3].map(successors), [vec![2, 1], vec![], vec![3], vec![]]);
    assert_eq!(printed(text).matches("name:").count(), 2);
    assert_eq!(printed(&printed(text)), printed(text));
}

#[test]
fn the_contents_tell_the_stage() {
    let cases = [
        ("%0:_(s32) = G_CONSTANT i32 1", Stage::Generic),
        ("%0:vgpr_32 = IMPLICIT_DEF", Stage::Ssa),
        ("%0:vgpr_32 = IMPLICIT_DEF\n%0 = IMPLICIT_DEF", Stage::PreRa),
        ("undef %0.sub0:vreg_64 = IMPLICIT_DEF", Stage::PreRa),
        ("$vgpr0 = IMPLICIT_DEF", Stage::PostRa),
    ];
    for (body, stage) in cases {
        assert_eq!(parse_function(&with_body(&format!("bb.0:\n{body}"))).stage(), stage, "{body}");
    }
}

#[test]
fn bad_mir_gets_its_place_and_what_was_expected() {
    let cases = [
        ("%0:vgpr_32 = = 1", 16, "expected an opcode, found '='"),
        ("%0:vgpr_33 = IMPLICIT_DEF", 6, "expected an AMDGPU register class, found 'vgpr_33'"),
        ("$eax = MOV32ri 1", 4, "if this is MIR for another architecture"),
        ("S_NOP 0, implicit $vgpr1_vgpr3", 22, "expected an AMDGPU register"),
        ("S_NOP 0, implicit %9", 21, "expected a class or a type"),
        ("S_NOP 0, implict %9:vgpr_32", 12, "found 'implict'"),
        ("S_NOP 0, implict $vgpr9", 12, "found 'implict'"),
        ("S_NOP 0 1", 11, "expected ',' or the end of the instruction"),
        ("S_BRANCH %bb.7", 16, "expected a block that exists, found bb.7"),
        ("S_NOP %stack.0", 9, "expected a stack object that exists"),
        ("S_NOP 0 :: (load (s32)", 25, "expected a closing bracket"),
        ("%0:vgpr_32 = COPY", 3, "expected COPY to have a result and a source register"),
        ("BUNDLE {", 10, "expected a '}'"),
        ("bb.0:", 3, "bb.0 is defined twice"),
    ];
    for (line, column, message) in cases {
        let error = refusal(&with_body(&format!("bb.0:\n{line}")));
        let at = error.location.as_ref().unwrap();
        assert!(error.message.contains(message), "{line}: {error}");
        assert_eq!(
            (at.line, at.column, at.text.trim(), error.function.as_deref()),
            (6, column, line, Some("f"))
        );
    }
}

#[test]
fn a_stray_character_in_the_ir_is_refused_and_loses_no_attribute() {
    let with_ir = |line: &str| {
        format!("--- |\n  {line}\n...\n---\nname: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n")
    };
    for (line, column, code) in [
        ("define\u{a0}amdgpu_kernel void @f() #0 { ret void }", 9, "U+00A0"),
        ("\u{1b}[32mdefine amdgpu_kernel void @f() { ret void }", 3, "U+001B"),
        ("attributes #0 = { \"é\"\u{a0}\"target-cpu\"=\"gfx942\" }", 24, "U+00A0"),
    ] {
        let error = refusal(&with_ir(line));
        let at = error.location.as_ref().unwrap();
        assert!(error.message.contains(code), "{error}");
        assert_eq!((at.line, at.column), (2, column), "{line}");
    }
    for line in ["source_filename = \"größe.hip\"", "; naïve", "@g = global i8 0 ; \"é"] {
        assert!(printed(&with_ir(line)).contains(line));
    }
}

#[test]
fn what_is_not_amdgpu_mir_is_named() {
    let cut_short =
        EVERY_FORM.replace("  }\n...", "  }\n  define amdgpu_kernel void @lost() {\n  }\n...");
    let cases = [
        ("", "the input is empty"),
        ("; ModuleID = 'k'\ntarget triple = \"amdgcn-amd-amdhsa\"\n", "this is LLVM IR, not MIR"),
        ("--- |\n  target triple = \"x86_64-pc-linux\"\n...\n", "this is MIR for x86_64-pc-linux"),
        ("--- |\n  define void @f() {\n  }\n...\n", "has LLVM IR but no machine function"),
        ("---\nname: f\nbody: |\n...\n", "body is empty"),
        ("hello", "expected a machine function"),
        (cut_short.strip_suffix("...\n").unwrap(), "no MIR for kernel 'lost'"),
        (&EVERY_FORM.replace("128", "lots"), "a number below 2^32 for 'ldsSize'"),
    ];
    for (text, message) in cases {
        assert!(refusal(text).message.contains(message), "{message}: {}", refusal(text));
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let small = Limits { functions: 1, blocks: 2, nesting: 3, name_length: 8, ..Limits::default() };
    let one = with_body("bb.0:");
    let cases = [
        with_body("bb.0:\n%4000000000:vgpr_32 = IMPLICIT_DEF"),
        with_body("bb.0:\nbb.1:\nbb.2:"),
        with_body("bb.0:\nS_NOP a((((b))))"),
        one.replace("name: f", "name: f\nkey: [[[[]]]]"),
        one.replace("name: f", "name: much_too_long"),
        one.repeat(2),
    ];
    assert!(read_and_print(one.as_bytes(), &small).is_ok());
    for text in cases {
        assert_eq!(
            read_and_print(text.as_bytes(), &small).unwrap_err().kind,
            ErrorKind::TooLarge,
            "{text}"
        );
    }
}

#[test]
fn a_high_register_number_takes_one_register() {
    assert_eq!(
        parse_function(&with_body("bb.0:\n%15999999:vgpr_32 = IMPLICIT_DEF")).vregs.len(),
        1
    );
}

#[test]
fn a_cut_is_refused_wherever_it_falls() {
    for whole in [
        include_str!("../../../../../examples/after/histogram.mir"),
        include_str!("../../../../../examples/allocated/before/fir.mir"),
    ] {
        let unclosed = whole.trim_end().strip_suffix("...").unwrap();
        assert!(Module::split(unclosed, &Limits::default()).is_ok());
        assert!(Module::split(unclosed.trim_end(), &Limits::default()).is_ok());
        let lines = unclosed.trim_end().match_indices('\n').map(|(at, _)| at + 1).skip(2);
        for end in lines.step_by(3).chain((40..unclosed.len() - 20).step_by(1013)) {
            let is_named = match Module::split(&unclosed[..end], &Limits::default()) {
                Ok(module) => !module.unread.is_empty(),
                Err(error) => error.message.contains("cut short"),
            };
            assert!(is_named, "{}", &unclosed[end.saturating_sub(200)..end]);
        }
    }
}
