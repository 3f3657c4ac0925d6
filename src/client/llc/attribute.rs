//! Gives one function of a module of LLVM IR an attribute.

use model::{Error, Result};

/// The function gets a group of its own, since others may share the one that it has.
pub fn set(module: &str, function: &str, [key, value]: &[String; 2]) -> Result<String> {
    let names = [format!("@{function}("), format!("@\"{function}\"(")];
    let is_its_header = |line: &&str| {
        line.trim_start().starts_with("define ") && names.iter().any(|name| line.contains(name))
    };
    let missing = || {
        Error::bad_input(format!("the LLVM IR has no definition of '{function:.200}' on one line"))
    };
    let header = module.lines().find(is_its_header).ok_or_else(missing)?;
    let after_name =
        names.iter().find_map(|name| Some(header.find(name)? + name.len())).ok_or_else(missing)?;
    let mut depth = 1;
    let is_closing = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    };
    let (signature, tail) = header
        .split_at(after_name + header[after_name..].find(is_closing).ok_or_else(missing)? + 1);

    let groups = || {
        module
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix("attributes #")?.split_once(" = {"))
    };
    let fresh = groups()
        .filter_map(|(number, _)| number.parse::<u32>().ok())
        .max()
        .map_or(0, |most| most + 1);
    let is_kept = |word: &&str| !word.starts_with(&format!("\"{key}\"="));
    let (own, mut words): (Vec<&str>, Vec<&str>) =
        tail.split(' ').filter(is_kept).partition(|word| word.starts_with('#'));
    let inherited = groups().filter(|(number, _)| own.iter().any(|group| group[1..] == **number));
    let kept =
        Vec::from_iter(inherited.flat_map(|(_, body)| {
            body.trim_end().trim_end_matches('}').split(' ').filter(is_kept)
        }));

    let group = format!("#{fresh}");
    let comes_first = |word: &&&str| {
        word.is_empty() || word.ends_with("unnamed_addr") || word.starts_with("addrspace(")
    };
    words.insert(words.iter().take_while(comes_first).count(), &group);
    let module = module.replacen(header, &format!("{signature}{}", words.join(" ")), 1);
    Ok(format!("{module}\nattributes {group} = {{{} \"{key}\"=\"{value}\" }}\n", kept.join(" ")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_named_function_changes_and_keeps_its_other_attributes() {
        let module = "define void @f(ptr addrspace(1) %p) local_unnamed_addr #3 !dbg !1 {\ndefine void @g() #3 {\nattributes #3 = { nounwind \"k\"=\"1\" }";
        let changed = super::set(module, "f", &["k".into(), "2".into()]).unwrap();
        assert!(changed.starts_with("define void @f(ptr addrspace(1) %p) local_unnamed_addr #4 !dbg !1 {\ndefine void @g() #3 {"), "{changed}");
        assert!(changed.ends_with("attributes #4 = { nounwind  \"k\"=\"2\" }\n"), "{changed}");
        assert!(super::set(module, "h", &["k".into(), "2".into()]).is_err());
    }
}
