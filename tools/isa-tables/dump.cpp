// Asks LLVM's AMDGPU back end for its opcodes, registers and timings, and writes them as the text tables in
// crates/target/src/isa/tables. The Rust file that reads a table describes its columns.

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

#include <fstream>
#include <map>
#include <regex>
#include <set>
#include <string>
#include <vector>

using namespace llvm;
using std::string;
using std::to_string;

extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTarget();
extern "C" void LLVMInitializeAMDGPUTargetMC();

// The back end's own headers are not installed, but its static library has these.
namespace llvm::AMDGPU {
enum class OpName : uint8_t;
int16_t getNamedOperandIdx(uint16_t Opcode, OpName Name);
OpName getOperandIdxName(uint16_t Opcode, int16_t Index);
int getCommuteOrig(uint16_t Opcode);
int getCommuteRev(uint16_t Opcode);
} // namespace llvm::AMDGPU

namespace {

// An empty function compiled for one processor.
struct Subtarget {
  LLVMContext Context;
  Module IR{"tables", Context};
  std::unique_ptr<TargetMachine> Machine;
  std::unique_ptr<MachineModuleInfo> Info;
  MachineFunction *MF;
  MachineBasicBlock *Block;
  TargetSchedModel Model;

  explicit Subtarget(const string &Cpu) {
    Triple Hsa("amdgcn-amd-amdhsa");
    string Error;
    Machine.reset(TargetRegistry::lookupTarget(Hsa, Error)->createTargetMachine(Hsa, Cpu, "", {}, std::nullopt));
    IR.setDataLayout(Machine->createDataLayout());
    auto *Signature = FunctionType::get(Type::getVoidTy(Context), false);
    Info = std::make_unique<MachineModuleInfo>(Machine.get());
    MF = &Info->getOrCreateMachineFunction(*Function::Create(Signature, Function::ExternalLinkage, "f", IR));
    MF->push_back(Block = MF->CreateMachineBasicBlock());
    Model.init(&MF->getSubtarget());
  }
  const TargetInstrInfo &instrs() const { return *MF->getSubtarget().getInstrInfo(); }
  const TargetRegisterInfo &regs() const { return *MF->getSubtarget().getRegisterInfo(); }
};

string join(const std::vector<string> &Items, const string &Separator = ",") {
  return Items.empty() ? "-" : llvm::join(Items, Separator);
}

// Numbers rows by first appearance, so that equal rows are written once.
struct Rows {
  std::map<string, size_t> Ids;
  std::vector<string> Lines;
  string add(const string &Row) {
    auto [Entry, IsNew] = Ids.try_emplace(Row, Lines.size());
    if (IsNew)
      Lines.push_back(Row);
    return to_string(Entry->second);
  }
};

void write(const string &Path, const std::vector<string> &Lines) { std::ofstream(Path) << join(Lines, "\n") << "\n"; }

// A register as a run of 16-bit units. Scalar registers sit at their hardware encodings.
struct Units {
  int First, Count;
};

class RegisterFile {
  const TargetRegisterInfo &TRI;
  std::map<unsigned, Units> Placed;
  int NextFree = 2 * 128;

  void place(MCRegister Reg, Units Where) {
    Placed.try_emplace(Reg, Where);
    for (MCSubRegIndexIterator Sub(Reg, &TRI); Sub.isValid(); ++Sub) {
      int Offset = TRI.getSubRegIdxOffset(Sub.getSubRegIndex()) / 16;
      int Count = TRI.getSubRegIdxSize(Sub.getSubRegIndex()) / 16;
      Placed.try_emplace(Sub.getSubReg(), Units{Where.First + Offset, Count});
    }
  }

  int width(MCRegister Reg) const {
    int Count = 2;
    for (MCSubRegIndexIterator Sub(Reg, &TRI); Sub.isValid(); ++Sub)
      Count = std::max<int>(Count, (TRI.getSubRegIdxOffset(Sub.getSubRegIndex()) + TRI.getSubRegIdxSize(Sub.getSubRegIndex())) / 16);
    for (const TargetRegisterClass *Class : TRI.regclasses())
      if (Class->contains(Reg))
        Count = std::max<int>(Count, TRI.getRegSizeInBits(*Class) / 16);
    return Count;
  }

public:
  std::vector<string> Special;

  string name(MCRegister Reg) const { return StringRef(TRI.getName(Reg)).lower(); }
  Units units(MCRegister Reg) const { return Placed.at(Reg); }

  explicit RegisterFile(const TargetRegisterInfo &TRI) : TRI(TRI) {
    const std::map<string, int> Banks = {{"sgpr", 0}, {"ttmp", 108}, {"vgpr", 256}, {"agpr", 1280}};
    const std::map<string, int> Pinned = {{"vcc", 106}, {"m0", 124}, {"scc", 125}, {"exec", 126}, {"mode", 254}, {"flat_scr", 252}};
    const std::regex Numbered("(sgpr|ttmp|vgpr|agpr)([0-9]+)(_\\1[0-9]+)*"), Half("(sgpr|ttmp|vgpr|agpr)[0-9]+_(lo|hi)16");
    for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg) {
      std::smatch Parts;
      string Name = name(Reg);
      if (std::regex_match(Name, Parts, Numbered))
        place(Reg, {2 * (Banks.at(Parts[1]) + stoi(Parts[2])), width(Reg)});
      else if (Pinned.count(Name))
        place(Reg, {2 * Pinned.at(Name), width(Reg)});
    }
    for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg) {
      // Per-generation encodings of trap registers never appear in MIR.
      if (StringRef(name(Reg)).starts_with("ttmp"))
        Placed.try_emplace(Reg, Units{0, 0});
      if (!Placed.count(Reg) && TRI.superregs(Reg).empty()) {
        place(Reg, {NextFree, width(Reg)});
        NextFree += width(Reg);
      }
    }
    if (NextFree > 2 * 252)
      report_fatal_error("too many special registers");
    for (auto [Reg, Where] : Placed)
      if (Where.Count && !std::regex_match(name(Reg), Numbered) && !std::regex_match(name(Reg), Half))
        Special.push_back(name(Reg) + " " + to_string(Where.First) + " " + to_string(Where.Count));
    llvm::sort(Special);
  }
};

// "first:last:step" for each arithmetic run.
string runs(const std::vector<int> &Values) {
  std::vector<string> Runs;
  for (size_t Begin = 0, End; Begin < Values.size(); Begin = End) {
    int Step = Begin + 1 < Values.size() && Values[Begin + 1] > Values[Begin] ? Values[Begin + 1] - Values[Begin] : 1;
    for (End = Begin + 1; End < Values.size() && Values[End] - Values[End - 1] == Step;)
      ++End;
    Runs.push_back(to_string(Values[Begin]) + ":" + to_string(Values[End - 1]) + ":" + to_string(Step));
  }
  return join(Runs);
}

std::vector<string> classes(const TargetRegisterInfo &TRI, const RegisterFile &File) {
  std::vector<string> Lines;
  for (const TargetRegisterClass *Class : TRI.regclasses()) {
    std::set<int> Members;
    for (MCPhysReg Reg : *Class)
      Members.insert(File.units(Reg).First);
    std::vector<int> Subclasses;
    for (const TargetRegisterClass *Other : TRI.regclasses())
      if (Class->hasSubClassEq(Other))
        Subclasses.push_back(Other->getID());
    std::vector<string> PressureSets;
    for (const int *Set = TRI.getRegClassPressureSets(Class); *Set != -1; ++Set)
      PressureSets.push_back(TRI.getRegPressureSetName(*Set));
    // SIRCFlags keeps the banks above two bits of alignment.
    string Banks = string(Class->TSFlags & 16 ? "s" : "") + (Class->TSFlags & 4 ? "v" : "") + (Class->TSFlags & 8 ? "a" : "");
    Lines.push_back(join({StringRef(TRI.getRegClassName(Class)).lower(), to_string(TRI.getRegSizeInBits(*Class)),
                          Banks.empty() ? "-" : Banks, to_string(Class->isAllocatable()), to_string(Class->AllocationPriority),
                          to_string(TRI.getRegClassWeight(Class).RegWeight), join(PressureSets),
                          runs({Members.begin(), Members.end()}), runs(Subclasses)}, " "));
  }
  return Lines;
}

std::vector<string> masks(const TargetRegisterInfo &TRI, const RegisterFile &File) {
  std::vector<string> Lines;
  for (auto [Name, Mask] : zip(TRI.getRegMaskNames(), TRI.getRegMasks())) {
    std::set<int> Preserved;
    for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
      if (!MachineOperand::clobbersPhysReg(Mask, Reg))
        for (int Unit = 0; Unit < File.units(Reg).Count; ++Unit)
          Preserved.insert(File.units(Reg).First + Unit);
    Lines.push_back(StringRef(Name).lower() + " " + runs({Preserved.begin(), Preserved.end()}));
  }
  return Lines;
}

string timing(const Subtarget &On, const MachineInstr &Instr) {
  const MCSchedClassDesc *Class = On.Model.resolveSchedClass(&Instr);
  if (!Class->isValid())
    return "-";
  const TargetSubtargetInfo &Info = On.MF->getSubtarget();
  std::vector<string> Latencies, Resources, Advances;
  for (unsigned Def = 0; Def < Class->NumWriteLatencyEntries; ++Def)
    Latencies.push_back(to_string(Info.getWriteLatencyEntry(Class, Def)->Cycles));
  for (const MCWriteProcResEntry &Use : make_range(Info.getWriteProcResBegin(Class), Info.getWriteProcResEnd(Class)))
    Resources.push_back(to_string(Use.ProcResourceIdx) + ":" + to_string(Use.ReleaseAtCycle));
  for (const MCReadAdvanceEntry &Read : Info.getReadAdvanceEntries(*Class))
    Advances.push_back(to_string(Read.UseIdx) + ":" + to_string(Read.Cycles));
  return join({to_string(Class->NumMicroOps), join(Latencies), join(Resources), join(Advances)}, ";");
}

using Models = std::vector<std::unique_ptr<Subtarget>>;

// An instruction's timing on every model. Where it depends on operands, immediates are 0 and registers are of `Class`.
string timings(const Models &All, unsigned Opcode, StringRef Class) {
  std::vector<string> Columns;
  for (const auto &On : All) {
    const MCInstrDesc &Desc = On->instrs().get(Opcode);
    MachineInstrBuilder Instr = BuildMI(On->Block, DebugLoc(), Desc);
    if (On->Model.getMCSchedModel()->getSchedClassDesc(Desc.getSchedClass())->isVariant()) {
      auto *Found = *find_if(On->regs().regclasses(), [&](auto *Each) { return Class == On->regs().getRegClassName(Each); });
      for (unsigned Index = 0; Index < Desc.getNumOperands(); ++Index)
        Index < Desc.getNumDefs() ? Instr.addDef(On->MF->getRegInfo().createVirtualRegister(Found)) : Instr.addImm(0);
    }
    Columns.push_back(timing(*On, *Instr));
    Instr->eraseFromParent();
  }
  return join(Columns, " ");
}

// One subtarget for each distinct scheduling model, and a line that lists its resources and processors.
std::vector<string> models(const Subtarget &Any, Models &All) {
  std::map<const MCSchedModel *, size_t> Seen;
  std::vector<string> Lines;
  for (const SubtargetSubTypeKV &Cpu : Any.MF->getSubtarget().getAllProcessorDescriptions()) {
    if (!StringRef(Cpu.Key).starts_with("gfx"))
      continue;
    auto [Entry, IsNew] = Seen.try_emplace(Cpu.SchedModel, Lines.size());
    if (IsNew) {
      All.push_back(std::make_unique<Subtarget>(Cpu.Key));
      std::vector<string> Resources;
      for (unsigned Index = 1; Index < Cpu.SchedModel->getNumProcResourceKinds(); ++Index)
        Resources.push_back(to_string(Cpu.SchedModel->getProcResource(Index)->BufferSize));
      Lines.push_back(join(Resources));
    }
    Lines[Entry->second] += string(" ") + Cpu.Key;
  }
  return Lines;
}

string operands(const std::vector<std::unique_ptr<Subtarget>> &Modes, const MCInstrDesc &Desc) {
  std::vector<string> Operands;
  for (unsigned Index = 0; Index < Desc.getNumOperands(); ++Index) {
    std::vector<string> Classes;
    for (const auto &Mode : Modes)
      Classes.push_back(to_string(Mode->instrs().getOpRegClassID(Desc.operands()[Index])));
    string Text = !all_equal(Classes) ? join(Classes, "/") : Classes[0] == "-1" ? "_" : Classes[0];
    if (int Tied = Desc.getOperandConstraint(Index, MCOI::TIED_TO); Tied >= 0)
      Text += "=" + to_string(Tied);
    if (Desc.getOperandConstraint(Index, MCOI::EARLY_CLOBBER) >= 0)
      Text += "!";
    Operands.push_back(Text);
  }
  return join(Operands);
}

// An operand's name is an enumerator that no installed header spells, so it is taken from an instruction that has it.
struct Role {
  const char *Name, *Example;
  int16_t Index;
};
constexpr Role Roles[] = {
    {"vdst", "V_FMA_F32_e64", 0},
    {"src0", "V_FMA_F32_e64", 2},
    {"src1", "V_FMA_F32_e64", 4},
    {"src2", "V_FMA_F32_e64", 6},
    {"src0_modifiers", "V_FMA_F32_e64", 1},
    {"src1_modifiers", "V_FMA_F32_e64", 3},
    {"addr", "DS_WRITE2_B32", 0},
    {"data0", "DS_WRITE2_B32", 1},
    {"data1", "DS_WRITE2_B32", 2},
    {"offset0", "DS_WRITE2_B32", 3},
    {"offset1", "DS_WRITE2_B32", 4},
    {"vdata", "BUFFER_STORE_DWORD_OFFEN", 0},
    {"vaddr", "BUFFER_STORE_DWORD_OFFEN", 1},
    {"srsrc", "BUFFER_STORE_DWORD_OFFEN", 2},
    {"soffset", "BUFFER_STORE_DWORD_OFFEN", 3},
    {"offset", "BUFFER_STORE_DWORD_OFFEN", 4},
    {"saddr", "GLOBAL_STORE_DWORD_SADDR", 2},
    {"sdst", "S_LOAD_DWORD_IMM", 0},
    {"sbase", "S_LOAD_DWORD_IMM", 1},
    {"vaddr0", "IMAGE_LOAD_V4_V2_gfx12", 1},
    {"rsrc", "IMAGE_LOAD_V4_V2_gfx12", 3},
};

} // namespace

int main(int Count, char **Arguments) {
  if (Count != 2)
    report_fatal_error("usage: dump FOLDER");
  const string Folder = string(Arguments[1]) + "/";
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();

  // One processor for each set of operand classes: plain, aligned with AGPRs, wave32, aligned wave32.
  Models Modes, Timed;
  for (const char *Cpu : {"gfx900", "gfx942", "gfx1100", "gfx1250"})
    Modes.push_back(std::make_unique<Subtarget>(Cpu));
  const TargetInstrInfo &TII = Modes[0]->instrs();
  const RegisterFile File(Modes[0]->regs());
  write(Folder + "registers.txt", File.Special);
  write(Folder + "classes.txt", classes(Modes[0]->regs(), File));
  write(Folder + "masks.txt", masks(Modes[0]->regs(), File));
  write(Folder + "models.txt", models(*Modes[0], Timed));

  std::map<string, unsigned> ByName;
  for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode)
    ByName[TII.getName(Opcode).str()] = Opcode;

  Rows Shapes, Timings;
  for (const char *Class : {"SReg_32", "VGPR_32", "VReg_64"})
    Timings.Lines.push_back(timings(Timed, TargetOpcode::COPY, Class));
  std::vector<string> Opcodes;
  for (const auto &[Name, Opcode] : ByName) {
    const MCInstrDesc &Desc = TII.get(Opcode);
    std::vector<string> Defs, Uses, Named;
    for (MCPhysReg Reg : Desc.implicit_defs())
      Defs.push_back(File.name(Reg));
    for (MCPhysReg Reg : Desc.implicit_uses())
      Uses.push_back(File.name(Reg));
    for (const Role &Each : Roles)
      if (int At = AMDGPU::getNamedOperandIdx(Opcode, AMDGPU::getOperandIdxName(ByName.at(Each.Example), Each.Index)); At >= 0)
        Named.push_back(string(Each.Name) + ":" + to_string(At));
    string Shape = join({utohexstr(Desc.Flags), utohexstr(Desc.TSFlags), to_string(Desc.getNumDefs()),
                         Timings.add(timings(Timed, Opcode, "VGPR_32")), operands(Modes, Desc), join(Defs), join(Uses), join(Named)}, " ");
    Opcodes.push_back(Name + " " + Shapes.add(Shape));
    if (int Commuted = std::max(AMDGPU::getCommuteRev(Opcode), AMDGPU::getCommuteOrig(Opcode)); Commuted >= 0 && Commuted != int(Opcode))
      Opcodes.back() += " " + TII.getName(Commuted).str();
  }
  write(Folder + "opcodes.txt", Opcodes);
  write(Folder + "shapes.txt", Shapes.Lines);
  write(Folder + "timings.txt", Timings.Lines);
}
