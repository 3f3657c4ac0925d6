//! A kernel's name as people read it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// A C++ symbol demangled, without its parameters or return type. Any other is left as it is.
pub fn display_name(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// The same with its parameters.
pub(super) fn signature(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_return_type())
}

/// The symbol without the hash that clang gives a file's own kernel under `-fgpu-rdc`.
fn without_unit_hash(symbol: &str) -> &str {
    let is_hashed = |(_, hash): &(&str, &str)| hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    symbol.rsplit_once(".intern.").filter(is_hashed).map_or(symbol, |(symbol, _)| symbol)
}

fn demangle(symbol: &str, style: DemangleOptions) -> String {
    let mut name = Bounded(String::new());
    let is_demangled = symbol.starts_with("_Z")
        && Symbol::new(without_unit_hash(symbol))
            .is_ok_and(|it| it.structured_demangle(&mut name, &style).is_ok());
    if is_demangled { without_casts(name.0) } else { symbol.to_owned() }
}

/// A symbol refers back to its own parts, so a short one can stand for gigabytes.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const MAX_BYTES: usize = 1 << 20;
        self.0 += text;
        if self.0.len() > MAX_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

/// The demangler writes a template's unsigned argument as `(unsigned int)64`, where its source has `64`.
fn without_casts(name: String) -> String {
    if !name.contains('(') {
        return name;
    }
    let types = ["int", "long", "long long", "short", "char"];
    let casts = types.iter().flat_map(|ty| [format!("({ty})"), format!("(unsigned {ty})")]);
    let starts =
        casts.flat_map(|cast| ["<", ", "].map(|before| (format!("{before}{cast}"), before)));
    let remove = |name: String, (cast, before): (String, &str)| {
        if name.contains(&cast) { name.replace(&cast, before) } else { name }
    };
    starts.fold(name, remove)
}

/// A demangled name without its template arguments: `scan<…>::run`.
pub fn template_of(name: &str) -> String {
    let mut depth = 0_usize;
    let mut template = String::new();
    for c in name.split('#').next().unwrap_or(name).chars() {
        match c {
            '<' if depth == 0 => template += "<…>",
            _ if depth == 0 => template.push(c),
            _ => {}
        }
        depth = (depth + usize::from(c == '<')).saturating_sub(usize::from(c == '>'));
    }
    template
}

/// A label for each name. One that is over `width` loses what it shares with the other instances of its template, and
/// keeps what tells it from them, so different names never get one label.
pub fn distinct_labels(names: &[&str], width: usize) -> Vec<String> {
    let mut families: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for &name in names.iter().filter(|name| name.chars().count() > width) {
        // Generated names, such as Tensile's, differ in words that are no template arguments.
        let family =
            if name.contains('<') { template_of(name) } else { name.chars().take(4).collect() };
        families.entry(family).or_default().insert(name);
    }
    let mut labels: BTreeMap<&str, String> = BTreeMap::new();
    for family in families.into_values() {
        let family = Vec::from_iter(family);
        labels.extend(family.iter().copied().zip(label_family(&family, width)));
    }
    let mut owners: BTreeMap<&str, usize> = BTreeMap::new();
    for label in labels.values() {
        *owners.entry(label).or_default() += 1;
    }
    let label = |&name: &&str| {
        labels
            .get(name)
            .filter(|label| owners[label.as_str()] == 1)
            .map_or(name, String::as_str)
            .to_owned()
    };
    names.iter().map(label).collect()
}

/// Each name keeps its function's own name, and the words at which it parts from the others in a trie of their words.
fn label_family(sorted: &[&str], width: usize) -> Vec<String> {
    let split = |name: &&'_ str| {
        let is_template = name.contains('<');
        let ends = move |c: char| !c.is_alphanumeric() && (c != '_' || !is_template);
        Vec::from_iter(name.split_inclusive(ends).map(str::to_owned))
    };
    let mut words = Vec::from_iter(sorted.iter().map(split).enumerate());
    words.sort_by(|a, b| a.1.cmp(&b.1));
    let shared = Vec::from_iter(
        words
            .windows(2)
            .map(|pair| pair[0].1.iter().zip(&pair[1].1).take_while(|(a, b)| a == b).count()),
    );
    // A name parts from those before it at the running minima of the shared lengths, and likewise from those after.
    let mut kept = vec![BTreeSet::new(); words.len()];
    for is_forward in [true, false] {
        let mut forks: Vec<usize> = Vec::new();
        for step in 0..shared.len() {
            let at = if is_forward { step } else { shared.len() - 1 - step };
            forks.truncate(forks.partition_point(|&fork| fork < shared[at]));
            forks.push(shared[at]);
            kept[at + usize::from(is_forward)].extend(forks.iter().copied());
        }
    }
    let mut labels = vec![String::new(); sorted.len()];
    for ((place, words), mut kept) in words.iter().zip(kept) {
        kept.insert(words.iter().position(|word| word.ends_with('<')).unwrap_or(0));
        let mut room = width.saturating_sub(
            kept.iter().filter_map(|&at| words.get(at)).map(|word| word.len() + 1).sum(),
        );
        let own = kept.first().copied().unwrap_or(0);
        // What room is left goes to the words after the function's name, and then to its namespaces.
        for stretch in [Vec::from_iter(own + 1..words.len()), Vec::from_iter((0..own).rev())] {
            for at in stretch {
                let Some(left) =
                    room.checked_sub(if kept.contains(&at) { 0 } else { words[at].len() })
                else {
                    break;
                };
                room = left;
                kept.insert(at);
            }
        }
        for (at, word) in words.iter().enumerate() {
            let label = &mut labels[*place];
            match kept.contains(&at) {
                true => *label += word,
                false if !label.ends_with('…') => label.push('…'),
                false => {}
            }
        }
        if words.len() == 1 && sorted.len() == 1 {
            labels[*place] = super::text::shorten(sorted[0], width);
        }
    }
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_that_is_its_files_own_is_demangled() {
        assert_eq!(display_name("_ZL4fillIfEvPT_.intern.9f3c0e5a71b2d4c8"), "fill<float>");
    }

    #[test]
    fn labels_keep_what_tells_instances_apart() {
        let instance = |(ty, tile)| {
            format!(
                "a_library::of_long_names::detail::scan<policy<{ty}, 256, block_load::transposed, {tile}>, plus>"
            )
        };
        let names = [("float", 4), ("float", 8), ("double", 4)].map(instance);
        let labels = distinct_labels(&[&names[0], &names[1], &names[2], &names[0], "short"], 32);
        let expected = [
            "…:scan<policy<float, 256, …4>…",
            "…:scan<policy<float, 256, …8>…",
            "…:scan<policy<double, 256, …",
        ];
        assert_eq!(labels, [expected[0], expected[1], expected[2], expected[0], "short"]);
        assert_eq!(template_of(&names[0]), "a_library::of_long_names::detail::scan<…>");
    }
}
