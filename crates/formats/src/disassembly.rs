//! The functions of a code object: found by their symbols, and walked, listed or printed.

use std::fmt::Write;

use model::text::printable;
use model::{Error, Limits, Result, display_name};
use object::elf::STT_FUNC;
use object::{Object, ObjectSection, ObjectSymbol, SectionIndex};
use target::Target;
use target::isa::Dialect;

use super::code::decode::Decoder;
use super::code::{CodeListing, ListingBuilder, Walker, dwarf};
use super::code_object::{CodeObject, Elf};

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub name: &'a str,
    pub section: SectionIndex,
    pub address: u64,
    pub bytes: &'a [u8],
}

/// By section and address.
pub struct Bodies<'a>(Vec<Body<'a>>);

impl<'a> Bodies<'a> {
    pub fn of(elf: &Elf<'a>) -> Self {
        let symbols = elf.dynamic_symbols().chain(elf.symbols());
        let functions = symbols.filter(|symbol| symbol.elf_symbol().st_type() == STT_FUNC);
        let mut places = Vec::from_iter(functions.filter_map(|it| {
            Some((it.section_index()?.0, it.address(), it.name().ok()?, it.size()))
        }));
        places.sort_unstable();
        places.dedup();
        let body = |&(index, address, name, size): &(usize, u64, &'a str, u64)| {
            let section = elf.section_by_index(SectionIndex(index)).ok()?;
            // Hand-written assembly need not give a size. The function then runs up to the next.
            let next = || {
                places.get(places.partition_point(|other| (other.0, other.1) <= (index, address)))
            };
            let end = || {
                next()
                    .filter(|next| next.0 == index)
                    .map_or(section.address().checked_add(section.size()), |next| Some(next.1))
            };
            let size = if size > 0 { size } else { end()?.checked_sub(address)? };
            Some(Body {
                name,
                section: SectionIndex(index),
                address,
                bytes: section.data_range(address, size).ok()??,
            })
        };
        Self(places.iter().filter_map(body).collect())
    }

    /// A jump gives only the low half of an address.
    pub fn at(&self, section: SectionIndex, address: u32) -> Option<Body<'a>> {
        let found = self.0.binary_search_by_key(&(section.0, address), |body| {
            (body.section.0, body.address as u32)
        });
        found.ok().map(|index| self.0[index]).filter(|body| !body.bytes.is_empty())
    }
}

fn dialect(target: Option<Target>, id: &str) -> Result<Dialect> {
    target.and_then(Dialect::of).ok_or_else(|| {
        Error::unsupported(format!(
            "there is no disassembler for {id:.80}: give its assembly instead"
        ))
    })
}

impl CodeObject<'_> {
    /// None if it has no such kernel, or one with another fingerprint.
    pub fn listing(
        &self,
        kernel: &str,
        fingerprint: Option<u64>,
        callee: Option<&str>,
        limits: &Limits,
    ) -> Result<Option<CodeListing>> {
        let is_it = |body: &Body<'_>| {
            fingerprint.is_none_or(|hash| hash == xxhash_rust::xxh3::xxh3_64(body.bytes))
        };
        let Some((body, descriptor)) = self.body(kernel).filter(is_it).zip(self.descriptor(kernel))
        else {
            return Ok(None);
        };
        let Some(dialect) = descriptor.target.and_then(Dialect::of) else { return Ok(None) };
        let Some(body) = callee.map_or(Some(body), |name| self.body(name)) else { return Ok(None) };
        let sections = dwarf::Sections::load(&self.elf, limits)?;
        let (mut lines, base) =
            (sections.source_lines()?, dwarf::section_base(&self.elf, body.section));
        let mut builder = ListingBuilder::new(callee.is_none(), descriptor.has_scratch_buffer());
        let mut decoder = Decoder::new(dialect, body.bytes, body.address);
        while decoder.advance() {
            limits.deadline.check()?;
            let locations = lines.at(base.wrapping_add(decoder.address))?;
            builder.add(&decoder.statement, Some(decoder.address), locations, |out| {
                decoder.write_text(out)
            });
        }
        Ok(builder.finish(callee.unwrap_or(kernel)))
    }

    /// Gives `print` the text of each function, or of `kernel` and those that it calls. Returns how many there were.
    pub fn disassemble(
        &self,
        kernel: Option<&str>,
        print: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<usize> {
        let all = &self.bodies.0;
        // A callee has no descriptor, and runs in its callers' wave size.
        let usual = all.iter().find_map(|body| self.descriptor(body.name)?.target).or(self.target);
        let dialect_of = |body: &Body<'_>| {
            dialect(self.descriptor(body.name).map_or(usual, |it| it.target), self.target_id)
        };
        let is_wanted = |body: &Body<'_>| {
            kernel.is_none_or(|name| body.name == name || display_name(body.name) == name)
        };
        let mut chosen = Vec::from_iter(all.iter().copied().filter(is_wanted));
        let mut seen = rustc_hash::FxHashSet::from_iter(
            chosen.iter().map(|body| (body.section, body.address)),
        );
        let (mut walker, mut text, mut next) = (Walker::default(), String::new(), 0);
        while let Some(&body) = chosen.get(next) {
            next += 1;
            text.clear();
            let name = printable(body.name);
            _ = writeln!(text, "\n{:016x} <{name}>:", body.address);
            walker.begin(false, false);
            let mut decoder =
                Decoder::new(dialect_of(&body)?, body.bytes, body.address).like_objdump();
            while decoder.advance() {
                decoder.write_line((&name, body.address), &mut text);
                walker.step(&decoder.statement);
            }
            print(&text)?;
            let callees = walker.finish().callees.into_iter().flatten();
            let callees = callees.filter_map(|address| self.bodies.at(body.section, address));
            chosen.extend(callees.filter(|callee| seen.insert((callee.section, callee.address))));
        }
        Ok(chosen.len())
    }
}
