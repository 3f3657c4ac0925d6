//! Assembles hand-written kernels whose macros, conditions or expressions our reader does not follow.

use formats::{BinaryFile, FileKind};
use model::text::decode;
use model::{Error, ErrorKind, Limits, Result};
use target::TargetId;

use super::{Llc, Tool, tool};

/// The file as it is if we are sure of it, and otherwise its code object.
pub fn assemble_if_unsure(llc: &Llc, file: Vec<u8>, target: Option<&str>) -> Result<Vec<u8>> {
    let ours = BinaryFile { bytes: &file, kind: FileKind::Assembly, fallback: target }
        .targets(&Limits::default());
    let text = decode(&file);
    let is_unsure = ours
        .as_ref()
        .map_or_else(|error| error.kind == ErrorKind::BadInput, |_| formats::has_macros(&text));
    let id = formats::stated_target(&text).or(target.map(str::to_owned));
    // A compiler's output that we refuse is damaged, and an assembler may well take what is left of it.
    let Some(id) = id.filter(|_| is_unsure && (ours.is_ok() || !text.contains(".Lfunc_end")))
    else {
        return Ok(file);
    };
    let object = assemble(llc, &text, TargetId::new(&id));
    match (object, ours) {
        (Ok(object), _) => Ok(object),
        // Our own reading stands in for an assembler that is missing, but not for text that we have not seen.
        (Err(_), Ok(_)) if !tool::names_a_file(&text) => Ok(file),
        (Err(theirs), Ok(_)) => Err(theirs),
        (Err(theirs), Err(ours)) => Err(Error {
            kind: theirs.kind,
            message: format!("{}\n{}", ours.message, theirs.message),
            tool_output: theirs.tool_output,
            ..ours
        }),
    }
}

fn assemble(llc: &Llc, text: &str, id: TargetId<'_>) -> Result<Vec<u8>> {
    llc.check_tools_may_run()?;
    let find = |name: &'static str| {
        let beside = llc.program.as_ref().and_then(|llc| tool::beside(llc, name));
        beside.or_else(|| tool::find_on_path(name))
    };
    let squeezed = text.replace([' ', '\t'], "");
    let is_wave64 =
        squeezed.contains(".amdhsa_wavefront_size320") || squeezed.contains(".wavefront_size:64");
    let (program, flags) = if let Some(program) = find("llvm-mc") {
        let mut flags = Vec::from(["-triple=amdgcn-amd-amdhsa", "-filetype=obj"].map(String::from));
        flags.push(format!("-mcpu={}", id.processor_name()));
        flags.extend(
            id.settings().iter().map(|each| format!("-mattr={}{}", each.sign(), each.feature)),
        );
        flags.extend(is_wave64.then(|| "-mattr=+wavefrontsize64".to_owned()));
        (program, flags)
    } else {
        let program = find("clang")
            .ok_or_else(|| Error::bad_option("neither llvm-mc nor clang is on the PATH"))?;
        let mut flags = Vec::from(
            ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-c", "-xassembler", "-"].map(String::from),
        );
        flags.push(format!("-mcpu={id}"));
        flags.extend(is_wave64.then(|| "-mwavefrontsize64".to_owned()));
        (program, flags)
    };
    Tool { program, flags, time_limit: llc.time_limit() }.assemble(text, text.as_bytes())
}
