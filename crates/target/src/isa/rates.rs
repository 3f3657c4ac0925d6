//! The shader clocks for which an instruction of one wave holds its unit.
//!
//! Each is the least that any processor of the family takes, with no bank conflict and no cache miss, so sums of them
//! are floors. Matrix rates come from LLVM's scheduling models, which lack them for RDNA 3 and 4.

use super::{Kind, Opcode, SchedModel};
use crate::{Family, Generation, Target};

pub struct Rates {
    family: Family,
    model: &'static SchedModel,
    wave_size: u32,
    /// Between two scalar instructions of a wave. Before RDNA, each of a CU's four SIMDs has its turn.
    pub issue: u32,
    /// Of a full-rate vector instruction.
    vector: u32,
    /// RDNA works out transcendentals beside its other vector instructions.
    pub has_transcendental_unit: bool,
}

impl Rates {
    pub fn of(target: Target) -> Self {
        let generation = target.generation();
        let is_rdna = generation >= Generation::Gfx10;
        Self {
            family: target.family(),
            model: SchedModel::of(target.processor),
            wave_size: target.wave_size,
            issue: if is_rdna { 1 } else { 4 },
            vector: match generation {
                Generation::Gfx10 => target.wave_size / 32,
                // Later ones take both halves of a wave of 64 at once, for the common instructions.
                _ if is_rdna => 1,
                _ => 4,
            },
            has_transcendental_unit: is_rdna,
        }
    }

    #[inline]
    pub fn valu(&self, kind: Kind) -> u32 {
        use Family::{Gfx11, Gfx12, Gfx90a, Gfx101, Gfx103, Gfx125, Gfx942, Gfx950};
        let passes = match (kind, self.family) {
            (Kind::Transcendental, _) => 4,
            (Kind::Double | Kind::IntegerProduct, Gfx90a | Gfx942 | Gfx950 | Gfx125) => 1,
            (Kind::Double, Gfx101 | Gfx103 | Gfx11 | Gfx12) => 16,
            (Kind::Double, _) => 2,
            (Kind::IntegerProduct, _) => 4,
            _ => 1,
        };
        passes * self.vector
    }

    pub fn matrix(&self, opcode: Opcode) -> u32 {
        let kind = opcode.kind();
        let Kind::Matrix { bits, is_sparse, .. } = kind else { return self.issue };
        let multiply_adds_a_clock = match (self.family, bits) {
            (Family::Gfx11, 4) => 256,
            (Family::Gfx11, _) => 128,
            (Family::Gfx12, _) => (4096 / u64::from(bits)) << u8::from(is_sparse),
            _ => {
                let timing = self.model.timing(opcode);
                let held = timing.and_then(|timing| timing.cycles.into_iter().max());
                return self.issue * u32::from(held.unwrap_or(1));
            }
        };
        (kind.multiply_adds() / multiply_adds_a_clock) as u32
    }

    /// A lane takes a whole bank, of four bytes.
    #[inline]
    pub fn lds(&self, bytes: u32) -> u32 {
        let has_64_banks = matches!(self.family, Family::Gfx950 | Family::Gfx125);
        (self.wave_size * bytes.max(4)).div_ceil(if has_64_banks { 256 } else { 128 })
    }

    /// The first cache moves 64 bytes a clock, and 128 on RDNA.
    #[inline]
    pub fn vector_memory(&self, bytes: u32) -> u32 {
        (self.wave_size * bytes.max(4)).div_ceil(if self.issue == 1 { 128 } else { 64 })
    }
}

#[cfg(test)]
mod tests {
    use model::Rules;

    use super::*;
    use crate::Os;

    #[test]
    fn matrix_rates_give_the_peaks_that_amd_publishes() {
        // The product, its SIMDs, its clock in GHz, and its dense tera-operations a second.
        for (cpu, simds, clock, opcode, peak) in [
            ("gfx908", 120 * 4, 1.502, "V_MFMA_F32_32X32X8F16_vi", 184.6), // MI100
            ("gfx90a", 220 * 4, 1.7, "V_MFMA_F32_16X16X16F16_gfx90a_acd", 383.0), // MI250X
            ("gfx90a", 220 * 4, 1.7, "V_MFMA_F64_16X16X4F64_gfx90a_acd", 95.7),
            ("gfx942", 304 * 4, 2.1, "V_MFMA_F32_32X32X8F16_gfx940_vcd", 1307.4), // MI300X
            ("gfx942", 304 * 4, 2.1, "V_MFMA_F32_32X32X2F32_gfx940_vcd", 163.4),
            ("gfx942", 304 * 4, 2.1, "V_MFMA_F32_16X16X32_FP8_FP8_gfx940_vcd", 2614.9),
            ("gfx950", 256 * 4, 2.4, "V_MFMA_F32_32X32X16_F16_gfx940_vcd", 2516.6), // MI355X
            ("gfx1100", 96 * 2, 2.5, "V_WMMA_F32_16X16X16_F16_twoaddr_w32", 123.0), // RX 7900 XTX
            ("gfx1201", 64 * 2, 2.97, "V_WMMA_F32_16X16X16_F16_w32_twoaddr", 195.0), // RX 9070 XT
            ("gfx1201", 64 * 2, 2.97, "V_WMMA_I32_16X16X16_IU8_w32_twoaddr", 389.0),
        ] {
            let rates = Rates::of(Target::from_id(cpu, Os::Hsa, Rules::default()).unwrap());
            let opcode = Opcode::known(opcode);
            let a_clock =
                2.0 * opcode.kind().multiply_adds() as f64 / f64::from(rates.matrix(opcode));
            let ours = a_clock * f64::from(simds) * clock / 1000.0;
            assert!((ours / peak - 1.0).abs() < 0.01, "{opcode:?} on {cpu}: {ours}");
        }
    }
}
