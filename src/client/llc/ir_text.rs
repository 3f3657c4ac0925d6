//! Cuts the text of LLVM IR as llc and clang print it. Text that is laid out otherwise is left more whole.

use rustc_hash::{FxHashMap, FxHashSet};

/// The module that is the first document of a MIR file.
pub fn in_mir(mir: &str) -> String {
    let lines = mir.lines().skip(1).map_while(|line| line.strip_prefix("  "));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// A function's definition, or a line outside any.
struct Piece<'a> {
    defines: Option<&'a str>,
    text: &'a str,
}

fn pieces(module: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut lines = module.split_inclusive('\n');
    let mut start = 0;
    while let Some(first) = lines.next() {
        let defines = globals(first).next().filter(|_| first.trim_start().starts_with("define "));
        let mut end = start + first.len();
        if defines.is_some() && !first.trim_end().ends_with('}') {
            for line in lines.by_ref() {
                end += line.len();
                if line.trim() == "}" {
                    break;
                }
            }
        }
        pieces.push(Piece { defines, text: &module[start..end] });
        start = end;
    }
    pieces
}

/// The names after each `@`.
fn globals(text: &str) -> impl Iterator<Item = &str> {
    text.split('@').skip(1).filter_map(|rest| match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split(|c: char| !c.is_ascii_alphanumeric() && !"-$._".contains(c)).next(),
    })
}

/// The symbols of the kernels and shaders that it defines.
pub fn kernels(module: &str) -> Vec<&str> {
    let is_entry = |piece: &Piece<'_>| {
        let mut words = piece.text.split_whitespace().take_while(|word| !word.starts_with('@'));
        words.any(|word| {
            word == "spir_kernel"
                || (word.starts_with("amdgpu_") && !word.starts_with("amdgpu_gfx"))
        })
    };
    pieces(module).into_iter().filter(is_entry).filter_map(|piece| piece.defines).collect()
}

/// The module without the functions that neither the kernel nor a global leads to.
pub fn extract(module: &str, kernel: &str) -> String {
    let pieces = pieces(module);
    let mut unreached: FxHashMap<&str, &str> =
        pieces.iter().filter_map(|piece| Some((piece.defines?, piece.text))).collect();
    let is_root = |piece: &&Piece<'_>| piece.defines.is_none() && !piece.text.starts_with(';');
    let mut pending = vec![kernel];
    pending.extend(pieces.iter().filter(is_root).flat_map(|piece| globals(piece.text)));
    while let Some(name) = pending.pop() {
        pending.extend(unreached.remove(name).into_iter().flat_map(globals));
    }
    let is_kept =
        |piece: &&Piece<'_>| piece.defines.is_none_or(|name| !unreached.contains_key(name));
    pieces.iter().filter(is_kept).map(|piece| piece.text).collect()
}

/// Each release gives intrinsics their attributes as it reads them, and prints some that an older one refuses.
pub fn without_intrinsic_attributes(module: &str) -> String {
    let mut lines = Vec::new();
    let mut used = FxHashSet::default();
    for line in module.lines() {
        let code = line.trim_start();
        let is_intrinsic = code.starts_with("declare ") && code.contains(" @llvm.");
        let line = match line.rsplit_once(" #") {
            Some((declaration, group)) if is_intrinsic && group.parse::<u32>().is_ok() => {
                declaration
            }
            _ => line,
        };
        if !code.starts_with("attributes #") {
            used.extend(
                line.split('#')
                    .skip(1)
                    .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()),
            );
        }
        lines.push(line);
    }
    let is_unused_group = |line: &str| {
        let group =
            line.trim_start().strip_prefix("attributes #").and_then(|it| it.split_once(' '));
        group.is_some_and(|(number, _)| !used.contains(number))
    };
    lines.into_iter().filter(|line| !is_unused_group(line)).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"@table = constant ptr @indirect
; @other is only named here.
define amdgpu_kernel void @"the kernel"() #0 {
  call void @callee()
  ret void
}
define amdgpu_kernel void @other() {
  call void @others_callee()
  ret void
}
define void @callee() {
  call void @callee()
  call void @llvm.trap() #2
  ret void
}
define amdgpu_gfx void @others_callee() { ret void }
define void @indirect() { ret void }
declare void @llvm.trap() #1
attributes #0 = { nounwind }
attributes #1 = { newfangled }
attributes #2 = { cold }
"#;

    #[test]
    fn a_kernel_keeps_what_it_may_call() {
        assert_eq!(kernels(MODULE), ["the kernel", "other"]);
        let extracted = extract(MODULE, "the kernel");
        let defined = Vec::from_iter(pieces(&extracted).iter().filter_map(|piece| piece.defines));
        assert_eq!(defined, ["the kernel", "callee", "indirect"]);
    }

    #[test]
    fn only_the_attributes_of_intrinsics_go() {
        let expected =
            MODULE.replace("() #1", "()").replace("attributes #1 = { newfangled }\n", "");
        assert_eq!(without_intrinsic_attributes(MODULE), expected);
    }
}
