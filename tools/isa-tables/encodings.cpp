// Learns how instructions are encoded and printed by asking LLVM's disassembler. condense.py makes the tables in
// crates/target/src/isa/encodings from the four files that this writes:
//
//   dialects.txt  the processors that share their encodings
//   forms.txt     dialects-as-a-mask mnemonic opcode words fixed-bits their-values row-of-layouts
//   layouts.txt   pieces, each ROLE BANK:row-of-syntax:shift+width,...
//   syntax.txt    runs of start:text, as runs.h spells them
//
// A form is a set of encodings with one opcode. Flipping each bit of a few of them shows which bits are fixed, and which
// word of the text each of the others bears on. Every word is then a table over its own bits. Random encodings check the
// result, and one that comes out wrong joins the samples for another round.

#include "runs.h"

#include "llvm/Support/Parallel.h"
#include "llvm/Support/xxhash.h"

#include <csignal>
#include <deque>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <regex>
#include <set>

extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();
extern "C" void LLVMInitializeAMDGPUDisassembler();

namespace {

// Stands after an instruction, so that a literal shows in its text.
constexpr uint64_t Magic = 0x56789ef1'1234abcd;
constexpr uint64_t ImageFlags = 7 << 20;
const string Invalid = "!";

Bits bit(unsigned Index) { return Bits(1) << Index; }
string hex(Bits Value) { return Value >> 64 ? utohexstr(Value >> 64, true) + utohexstr(uint64_t(Value), true, 16) : utohexstr(Value, true); }

// The tables of all processors, each once.
class Tables {
  std::mutex Lock;
  std::map<string, unsigned> Ids;
  std::deque<Runs> All;

public:
  unsigned add(Runs Table) {
    std::lock_guard Guard(Lock);
    auto [Entry, IsNew] = Ids.try_emplace(Table.row(), All.size());
    if (IsNew)
      All.push_back(std::move(Table));
    return Entry->second;
  }
  const Runs &operator[](unsigned Id) {
    std::lock_guard Guard(Lock);
    return All[Id];
  }
} Learned;

// Words of the text that some bits decide together.
struct Piece {
  std::set<string> Keys;
  Bits Mask = 0;
  bool IsDef = false, IsUse = false;
  // The places of its bits in the instruction, in the order of the table's index.
  vector<unsigned> Places;
  unsigned FieldWidth = 0, Table = 0;
  char Bank = '3';

  // The longest stretch of neighbours is the field that counts; the rest say how it is printed.
  void orderBits() {
    vector<vector<unsigned>> Stretches;
    for (unsigned Place = 0; Place < 128; ++Place)
      if (Mask & bit(Place)) {
        if (!Place || !(Mask & bit(Place - 1)))
          Stretches.emplace_back();
        Stretches.back().push_back(Place);
      }
    llvm::stable_sort(Stretches, [](auto &A, auto &B) { return A.size() > B.size(); });
    for (auto &Stretch : Stretches)
      append_range(Places, Stretch);
    FieldWidth = Stretches.empty() ? 0 : Stretches[0].size();
  }
  Bits put(Bits Word, uint64_t Index) const {
    Word &= ~Mask;
    for (auto [From, To] : enumerate(Places))
      Word |= Bits(Index >> From & 1) << To;
    return Word;
  }
  bool asksForLiteral(Bits Word) const { return (*Keys.begin())[0] == '\t' && FieldWidth >= 9 && FieldWidth <= 10 && (index(Word) & 510) == 254; }
  uint64_t index(Bits Word) const {
    uint64_t Index = 0;
    for (auto [To, From] : enumerate(Places))
      Index |= uint64_t(Word >> From & 1) << To;
    return Index;
  }
};

struct Form {
  Bits Base, Free = 0;
  unsigned Size, Opcode;
  string Identity, Mnemonic;
  vector<Piece> Pieces;
  // Bits that leave the form alone on their own, but not together.
  Bits Pinned = 0;
  Bits fixed() const { return ~Free & (Size == 16 ? ~Bits(0) : bit(8 * Size) - 1); }
};

// The literals that may be printed as an inline constant is.
const std::set<uint64_t> SpecialLiterals = [] {
  std::set<uint64_t> Values{0x3118, 0x3e22, 0x3e22f983, 0x3fc45f30, 0xffff, 0x7fffffff, 0xffffffff};
  for (uint64_t Step = 0; Step < 4; ++Step)
    for (auto [Half, Sign] : {std::pair<uint64_t, uint64_t>{0x3800 + 0x400 * Step, 0x8000}, {0x3f00 + 0x80 * Step, 0x8000},
                              {0x3f000000 + 0x800000 * Step, 0x80000000}, {0x3fe00000 + 0x100000 * Step, 0x80000000}})
      Values.insert({Half, Half | Sign});
  for (uint64_t Value : {64ull, 0xfff0ull, 0xfffffff0ull, ~15ull})
    Values.insert(Value);
  for (uint64_t Value : std::set(Values))
    Values.insert({Value - 1, Value + 1});
  return Values;
}();

class Learner {
  const Disassembler &LLVM;
  std::mt19937_64 Random{1};
  std::map<string, unsigned> BySignature;
  std::multimap<string, std::pair<Bits, Bits>> Covered;
  std::deque<std::pair<Bits, unsigned>> Waiting;

  bool isImage(const Decoded &Found) const { return LLVM.Instrs->get(Found.Inst.getOpcode()).TSFlags & ImageFlags; }

  // LLVM has an opcode for each width of an image instruction's data and address, where one form will do.
  string identity(const Decoded &Found) const {
    string Opcode = isImage(Found) ? "size " + to_string(Found.Size) : to_string(Found.Inst.getOpcode());
    return Opcode + " " + Found.Mnemonic + " " + to_string(Found.Operands);
  }

  bool isCovered(const string &Identity, Bits Word) const {
    auto [First, Last] = Covered.equal_range(Identity);
    return std::any_of(First, Last, [&](auto &Each) { return (Word & Each.second.first) == Each.second.second; });
  }

  static string text(const Form &Of, const Piece &Part, const Decoded &Found) {
    auto IsOthers = [&](const Token &Word) {
      bool IsOperand = !Part.Keys.empty() && (*Part.Keys.begin())[0] == '\t';
      return IsOperand || Word.isOperand() || !Part.Mask || any_of(Of.Pieces, [&](const Piece &Other) { return Other.Keys.count(Word.Key); });
    };
    string Text;
    for (const Token &Word : Found.Tokens)
      if (Part.Keys.count(Word.Key) || !IsOthers(Word))
        Text += Word.Text;
    return Text;
  }

  template <class Learn> unsigned cached(const string &Signature, Learn Run) {
    auto Known = BySignature.find(Signature);
    return Known != BySignature.end() ? Known->second : BySignature[Signature] = Learned.add(Run());
  }

  // `@N` for a literal of 4 bytes that table N prints, and `@@N` for one of 8.
  string literal(const Form &Of, const Piece &Part, Bits Word, bool IsWide) {
    auto Ask = [&](uint64_t Value) {
      Decoded Found = LLVM.decode(Word, Of.Size, Value);
      string Text = Found.IsClean ? text(Of, Part, Found) : Invalid, Low = "0x" + utohexstr(Value & 0xffff, true);
      size_t At = Text.find(Low), End = At + Low.size();
      bool IsCut = Value > 0xffff && At != string::npos && (End == Text.size() || !isHexDigit(Text[End]));
      return IsCut ? Text.replace(At, Low.size(), "{h}") : Text;
    };
    string Signature = IsWide ? "wide" : "literal";
    for (uint64_t Value : {5ull, 0x3c00ull, 0x3f80ull, 0xffffull, 0x3f800000ull, 0x3ff00000ull, 0x8234abcdull, 0xffffffffull})
      Signature += Ask(Value);
    auto Stop = [](uint64_t After) {
      auto Next = SpecialLiterals.upper_bound(After);
      return Next == SpecialLiterals.end() ? ~0ull : *Next;
    };
    return (IsWide ? "@@" : "@") + to_string(cached(Signature, [&] { return Runs::learn(IsWide ? ~0ull : ~0u, Ask, Stop); }));
  }

  // A table that answers the same probes is taken over. After `Mistakes`, they are probed too, and no row is jumped over.
  void learnTable(const Form &Of, Piece &Part, ArrayRef<Bits> Mistakes) {
    auto Ask = [&](uint64_t Index) {
      Bits Word = Part.put(Of.Base, Index);
      Decoded Found = LLVM.decode(Word, Of.Size, Magic);
      if (!Found.IsClean || identity(Found) != Of.Identity)
        return Invalid;
      string Text = text(Of, Part, Found);
      bool IsLiteral = Found.Size > Of.Size && StringRef(Text).contains("abcd");
      // Where no literal may follow, LLVM makes one of the instruction's own bytes.
      if (Found.Size == Of.Size && Part.asksForLiteral(Word) && StringRef(Text).contains("0x"))
        return Invalid;
      bool IsWide = Found.Size == Of.Size + 8;
      // An operand of 32 bits has no use for a literal of 64.
      if (IsLiteral && IsWide && !StringRef(Text).contains("56789ef1"))
        return Invalid;
      return IsLiteral ? literal(Of, Part, Word, IsWide) : Text;
    };
    uint64_t Last = (1ull << Part.Places.size()) - 1, Field = (1ull << Part.FieldWidth) - 1;
    string Signature = to_string(Part.Places.size()) + " " + to_string(Part.FieldWidth);
    std::set<uint64_t> Probes{0, Last, Last / 3, Last / 5};
    for (uint64_t Value : {1, 3, 102, 104, 106, 107, 108, 124, 125, 126, 127, 129, 193, 233, 235, 240, 242, 248, 249, 251, 253, 254, 255, 256, 257, 385, 511})
      Probes.insert(Value & Last);
    for (unsigned Place = 0; Place < Part.Places.size(); ++Place)
      for (uint64_t Value : Place < Part.FieldWidth ? vector<uint64_t>{0} : vector<uint64_t>{2, 242, 258})
        Probes.insert(1ull << Place | Value & Field);
    for (uint64_t Index : Probes)
      Signature += "\n" + Ask(Index);
    bool IsCareful = false;
    for (Bits Mistake : Mistakes)
      if (uint64_t Index = Part.index(Mistake); BySignature.count(Signature) && Learned[BySignature[Signature]].at(Index) != Ask(Index))
        Signature += "\n" + to_string(Index) + Ask(Index), IsCareful = true;
    auto Stop = [&](uint64_t After) {
      uint64_t Stride = Last < (IsCareful ? 1 << 17 : 4096) ? 1 : std::max<uint64_t>(Field >> 16 ? Field >> 10 : 0, 32);
      return std::min(After + Stride, std::max(After | Field, After + 1));
    };
    Part.Table = cached(Signature, [&] { return Runs::learn(Last, Ask, Stop); });
  }

  // Finds the free bits and the pieces. Encodings of other forms that it meets are put in line.
  void findPieces(Form &Of, const vector<Bits> &Samples) {
    std::map<string, Piece> ByKey;
    std::set<std::pair<string, string>> Precedes;
    vector<string> Seen;
    Bits &Pinned = Of.Pinned;
    auto Note = [&](const Decoded &Found) {
      std::map<string, string> Texts;
      for (auto [Place, Word] : enumerate(Found.Tokens)) {
        if (ByKey.try_emplace(Word.Key, Piece{{Word.Key}}).second)
          Seen.push_back(Word.Key);
        if (Place)
          Precedes.emplace(Found.Tokens[Place - 1].Key, Word.Key);
        Texts[Word.Key] += Word.Text;
      }
      return Texts;
    };
    for (Bits Sample : Samples) {
      Decoded Before = LLVM.decode(Sample, Of.Size, Magic);
      const std::map<string, string> Old = Note(Before);
      unsigned Defs = LLVM.Instrs->get(Before.Inst.getOpcode()).getNumDefs();
      for (unsigned Place = 0; Place < 8 * Of.Size; ++Place) {
        Bits Word = Sample ^ bit(Place);
        Decoded After = LLVM.decode(Word, Of.Size, Magic);
        if (!After.IsClean)
          continue;
        if (string Identity = identity(After); Identity != Of.Identity) {
          // How many addresses an image instruction lists is decided by several fields at once.
          Pinned |= isImage(After) && After.Mnemonic == Of.Mnemonic ? bit(Place) : 0;
          if ((After.Size <= Of.Size || isImage(After)) && After.Size <= sizeof Word && !isCovered(Identity, Word))
            Waiting.emplace_back(Word, After.Size);
          continue;
        }
        Of.Free |= bit(Place);
        std::map<string, string> New = Note(After);
        vector<Piece *> Changed;
        for (auto &[Key, Part] : ByKey)
          if (auto Was = Old.find(Key); (Was == Old.end() ? "" : Was->second) != New[Key])
            Changed.push_back(&Part), Part.Mask |= bit(Place);
        for (unsigned At = 0; Changed.size() == 1 && After.Inst.getOpcode() == Before.Inst.getOpcode() && At < std::min(Before.Inst.size(), After.Inst.size()); ++At)
          if (const MCOperand &A = Before.Inst.getOperand(At), &B = After.Inst.getOperand(At); A.isReg() && B.isReg() && A.getReg() != B.getReg())
            (At < Defs ? Changed[0]->IsDef : Changed[0]->IsUse) = true;
      }
    }
    for (unsigned Place = 0; Place < 128; ++Place)
      if (Pinned & Of.Free & bit(Place))
        Waiting.emplace_back(Of.Base ^ bit(Place), Of.Size);
    Of.Free &= ~Pinned;

    // Modifiers that share a bit are one piece, such as the ways of a DPP control.
    vector<Piece> Pieces;
    for (const string &Key : Seen) {
      Piece Part = ByKey[Key];
      Part.Mask &= Of.Free;
      auto Joins = [&](const Piece &Other) { return Key[0] != '\t' && (*Other.Keys.begin())[0] != '\t' && Other.Mask & Part.Mask; };
      for (auto Other = find_if(Pieces, Joins); Other != Pieces.end(); Other = find_if(Pieces, Joins)) {
        Part.Keys.merge(Other->Keys);
        Part.Mask |= Other->Mask, Part.IsDef |= Other->IsDef, Part.IsUse |= Other->IsUse;
        Pieces.erase(Other);
      }
      Pieces.push_back(Part);
    }
    for (Of.Pieces.clear(); !Pieces.empty();) {
      auto IsFirst = [&](const Piece &Part) {
        return none_of(Precedes, [&](auto &Pair) {
          return Part.Keys.count(Pair.second) && !Part.Keys.count(Pair.first) && any_of(Pieces, [&](auto &Other) { return Other.Keys.count(Pair.first); });
        });
      };
      auto Next = any_of(Pieces, IsFirst) ? find_if(Pieces, IsFirst) : Pieces.begin();
      Next->orderBits();
      Of.Pieces.push_back(*Next);
      Pieces.erase(Next);
    }
  }

  // Samples keep clear of literals, which hide what the other bits do.
  std::optional<Decoded> plain(const Form &Of, Bits Word, unsigned Size) const {
    if (any_of(Of.Pieces, [&](const Piece &Part) { return Part.asksForLiteral(Word); }))
      return std::nullopt;
    Decoded Found = LLVM.decode(Word, Of.Size, Magic);
    return Found.IsClean && Found.Size == Size && identity(Found) == Of.Identity ? std::optional(Found) : std::nullopt;
  }

  Bits wander(const Form &Of, Bits Word, unsigned Size) {
    for (unsigned Place = 0; Place < 8 * Of.Size; ++Place)
      if (Of.Free & bit(Place) && Random() & 1 && plain(Of, Word ^ bit(Place), Size))
        Word ^= bit(Place);
    return Word;
  }

  // A random encoding that the tables print otherwise than LLVM does.
  std::optional<Bits> counterexample(const Form &Of, unsigned Size) {
    // A source that holds an aligned register in every sample seems to lack its lowest bit. A small constant shows it.
    Bits Taken = Of.Pinned;
    for (const Piece &Part : Of.Pieces)
      Taken |= Part.Mask;
    for (const Piece &Part : Of.Pieces)
      if ((Part.FieldWidth == 7 || Part.FieldWidth == 8) && Part.Places[0] && !(Taken & bit(Part.Places[0] - 1))) {
        Bits Word = Part.put(Of.Base, 128 / 2);
        std::optional<Decoded> Even = plain(Of, Word, Size), Odd = plain(Of, Word ^ bit(Part.Places[0] - 1), Size);
        if (Even && Odd && Even->Text != Odd->Text)
          return Word;
      }
    // Likewise, one that takes a VGPR or a constant but no SGPR seems to have its highest bit fixed.
    for (const Piece &Part : Of.Pieces)
      for (unsigned Width : {7, 8})
        if (Part.FieldWidth == Width && Part.Places[0] + Width >= 8) {
          unsigned Low = Part.Places[0] + Width - 8;
          Bits Field = Bits(511) << Low, Word = (Of.Base & ~Field) | Bits(128) << Low;
          if (Of.Base & Of.fixed() & bit(Low + 8) && !(Field & Taken & ~Part.Mask) && plain(Of, Word, Size))
            return Word;
        }
    for (int Round = 0; Round < 48; ++Round) {
      auto Noise = [&] { return Bits(Random()) << 64 | Random(); };
      Bits Word = Of.Base ^ (Of.Free & Noise() & (Round % 2 ? Noise() : ~Bits(0)));
      std::optional<Decoded> Found = plain(Of, Word, Size);
      if (!Found)
        continue;
      string Ours = Of.Mnemonic;
      for (const Piece &Part : Of.Pieces) {
        string Text = Learned[Part.Table].at(Part.index(Word));
        Ours += Text[0] == '@' ? text(Of, Part, *Found) : Text;
      }
      if (Ours != Found->Text)
        return Word;
      // The low bits of a field look fixed while it holds an aligned register.
      for (unsigned Place = 0; Place < 8 * Of.Size; ++Place)
        if (Of.Free >> 1 & ~Of.Free & ~Of.Pinned & bit(Place) && plain(Of, Word ^ bit(Place), Size))
          return Word;
    }
    return std::nullopt;
  }

  // On gfx12.5, s_set_vgpr_msb gives high bits to the first, second and third source and to the result, in that order.
  void findBanks(Form &Of, Bits Sample) {
    Decoded Setter = LLVM.decode(0xbf860039, 4, 0);
    if (Setter.Mnemonic != "s_set_vgpr_msb")
      return;
    for (Piece &Part : Of.Pieces) {
      // The highest source is a VGPR if any is.
      Bits Word = Part.FieldWidth == 9 ? Part.put(Sample, 256) : Sample;
      Decoded Plain = LLVM.decode(Word, Of.Size, Magic);
      LLVM.State->updateState(Setter.Inst, 0);
      Decoded Marked = LLVM.decode(Word, Of.Size, Magic);
      LLVM.State->resetState();
      static const std::regex Comment(R"( /\*v\[?([0-9]+)[^*]*\*/)");
      Marked.Text = std::regex_replace(Marked.Text, Comment, "~$1");
      Marked.Tokens.clear(), Marked.Operands = 0;
      tokenize(Marked);
      string Text = Plain.IsClean ? text(Of, Part, Marked) : "";
      if (size_t At = Text.find('~'); At != string::npos)
        Part.Bank = '0' + atoi(&Text[At + 1]) / 256 - 1;
    }
  }

  void learn(Bits Word, unsigned Size) {
    Decoded First = LLVM.decode(Word, Size, Magic);
    if (!First.IsClean || First.Size > Size)
      return;
    Form Of{Word, 0, First.Size, First.Inst.getOpcode(), identity(First), First.Mnemonic};
    // A constant that always follows is a literal too.
    for (unsigned Length : {8, 4})
      if (Decoded Found = First.Size > Length ? LLVM.decode(Word, First.Size - Length, Magic) : Decoded();
          Of.Size == First.Size && Found.IsClean && identity(Found) == Of.Identity && Found.Size == First.Size && StringRef(Found.Text).contains(Length == 8 ? "56789ef11234abcd" : Found.Mnemonic.find("16") == string::npos ? "1234abcd" : "abcd"))
        Of.Size -= Length;
    if (isCovered(Of.Identity, Word))
      return;
    Of.Base &= Of.fixed();
    // LLVM takes some permutations below 256 for inline constants, and misprints them.
    Of.Base |= StringRef(First.Text).contains("dpp8:") ? bit(8 * Of.Size - 1) : 0;
    vector<Bits> Samples{Of.Base};
    findPieces(Of, Samples);
    if (any_of(Of.Pieces, [](const Piece &Part) { return Part.Places.size() > 26; })) {
      Covered.emplace(Of.Identity, std::pair(Of.fixed(), Of.Base & Of.fixed()));
      return void(++Unlearned[Of.Mnemonic]);
    }
    Samples.push_back(wander(Of, Of.Base, First.Size));
    Samples.push_back(wander(Of, Samples.back(), First.Size));
    for (int Round = 0; Round < 8; ++Round) {
      Form Earlier = Of;
      findPieces(Of, Samples);
      // Where LLVM has no opcode for the widths of an image instruction's operands, every field bears on each of them.
      bool IsTangled = any_of(Of.Pieces, [&](const Piece &Part) { return Part.Places.size() > (isImage(First) ? 16 : 26); });
      if (IsTangled)
        Of = Earlier;
      for (Piece &Part : Of.Pieces)
        learnTable(Of, Part, ArrayRef(Samples).drop_front(3));
      std::optional<Bits> Wrong = counterexample(Of, First.Size);
      if (Wrong && (IsTangled || Round == 7))
        Inexact[Of.Mnemonic] = hex(*Wrong);
      if (!Wrong || IsTangled)
        break;
      Samples.push_back(*Wrong);
    }
    findBanks(Of, Of.Base);
    Covered.emplace(Of.Identity, std::pair(Of.fixed(), Of.Base & Of.fixed()));
    Forms.push_back(std::move(Of));
  }

public:
  vector<Form> Forms;
  std::map<string, unsigned> Unlearned;
  std::map<string, string> Inexact;

  Learner(const Disassembler &LLVM, const vector<string> &Seeds) : LLVM(LLVM) {
    for (const string &Seed : Seeds) {
      Bits Word = 0;
      memcpy(&Word, Seed.data(), std::min(Seed.size(), sizeof Word));
      Waiting.emplace_back(Word, std::min(Seed.size(), sizeof Word));
    }
    for (std::set<std::pair<Bits, unsigned>> Tried; !Waiting.empty(); Waiting.pop_front())
      if (Tried.insert(Waiting.front()).second)
        learn(Waiting.front().first, Waiting.front().second);
    erase_if(Forms, [&](const Form &Of) {
      auto [First, Last] = Covered.equal_range(Of.Identity);
      return std::any_of(First, Last, [&](auto &Wider) {
        auto [Mask, Value] = Wider.second;
        return Mask != Of.fixed() && !(Mask & ~Of.fixed()) && (Of.Base & Mask) == Value;
      });
    });
  }
};

// An encoding of every opcode, for whichever processor has it. DPP8 is chosen by the value of its last operand.
vector<string> seeds() {
  vector<string> All;
  std::set<string> Seen;
  for (auto [Immediates, Last] : {std::pair(0, 0), {0, 233}, {0, 234}, {1, 1}})
    for (const char *Cpu : {"gfx950", "gfx1250"}) {
      Disassembler LLVM(Cpu, Cpu == string("gfx950") ? 64 : 32);
      for (unsigned Opcode = 0; Opcode < LLVM.Instrs->getNumOpcodes(); ++Opcode)
        if (Last < 233 || LLVM.Instrs->getName(Opcode).contains_insensitive("dpp8"))
          if (string Bytes = LLVM.encode(Opcode, Immediates, Last); !Bytes.empty() && Seen.insert(Bytes).second)
            All.push_back(Bytes);
    }
  return All;
}

// Processors and wave sizes that print every seed alike.
struct Dialect {
  string Cpu;
  unsigned WaveSize;
  string Members;
  vector<Form> Forms;
};

vector<Dialect> dialects(const vector<string> &Seeds, StringRef Only) {
  vector<Dialect> All;
  std::map<uint64_t, size_t> ByText;
  Disassembler Any("gfx900", 64);
  for (const SubtargetSubTypeKV &Each : Any.Subtarget->getAllProcessorDescriptions()) {
    StringRef Cpu = Each.Key;
    if (!Cpu.starts_with("gfx") || Cpu.starts_with("gfx6") || Cpu.starts_with("gfx7") || !Cpu.starts_with(Only))
      continue;
    for (unsigned WaveSize : {32, 64}) {
      if (WaveSize == 32 ? !Cpu.starts_with("gfx1") : Cpu.starts_with("gfx125"))
        continue;
      Disassembler LLVM(Cpu.str(), WaveSize);
      string Text;
      // Which scalar registers have names differs too.
      for (unsigned Source = 0; Source < 256; ++Source)
        Text += LLVM.decode(0x7e000200 | Source, 4, Magic).Text;
      for (const string &Seed : Seeds) {
        Bits Word = 0;
        memcpy(&Word, Seed.data(), std::min(Seed.size(), sizeof Word));
        Text += LLVM.decode(Word, 16, 0).Text + "\n";
      }
      auto [Entry, IsNew] = ByText.try_emplace(xxh3_64bits(Text), All.size());
      if (IsNew)
        All.push_back({Cpu.str(), WaveSize});
      All[Entry->second].Members += (IsNew ? "" : " ") + Cpu.str() + "/" + to_string(WaveSize);
    }
  }
  return All;
}

// Numbers the tables and layouts as they are first met, so that the files do not depend on which thread came first.
class Writer {
  std::map<unsigned, size_t> TableIds;
  std::map<string, size_t> LayoutIds;

  size_t table(unsigned Id) {
    if (!TableIds.count(Id)) {
      Runs Table = Learned[Id];
      for (auto &[Start, Text] : Table.All)
        if (string &Word = Text.Words[0]; Word[0] == '@') {
          size_t At = Word.rfind('@') + 1;
          Word = Word.substr(0, At) + to_string(table(stoi(Word.substr(At))));
        }
      TableIds[Id] = Syntax.size();
      Syntax.push_back(Table.row());
    }
    return TableIds[Id];
  }

public:
  vector<string> Syntax, Layouts;

  size_t layout(const Form &Of) {
    vector<string> Cells;
    for (const Piece &Part : Of.Pieces) {
      vector<string> Fields;
      for (size_t Begin = 0, End; Begin < Part.Places.size(); Begin = End) {
        for (End = Begin + 1; End < Part.Places.size() && Part.Places[End] == Part.Places[End - 1] + 1;)
          ++End;
        Fields.push_back(to_string(Part.Places[Begin]) + "+" + to_string(End - Begin));
      }
      bool IsOperand = (*Part.Keys.begin())[0] == '\t';
      char Role = Part.IsDef ? (Part.IsUse ? 'b' : 'd') : Part.IsUse || IsOperand ? 'u' : 'm';
      Cells.push_back(string{Role, Part.Bank} + ":" + to_string(table(Part.Table)) + ":" + (Fields.empty() ? "-" : llvm::join(Fields, ",")));
    }
    auto [Entry, IsNew] = LayoutIds.try_emplace(llvm::join(Cells, " "), Layouts.size());
    if (IsNew)
      Layouts.push_back(Entry->first);
    return Entry->second;
  }
};

void write(const string &Path, const vector<string> &Lines) { std::ofstream(Path) << llvm::join(Lines, "\n") << "\n"; }

void escape(int Signal) {
  if (Escape)
    siglongjmp(*Escape, 1);
  signal(Signal, SIG_DFL);
  raise(Signal);
}

} // namespace

int main(int Count, char **Arguments) {
  if (Count < 2)
    report_fatal_error("usage: encodings FOLDER [START-OF-PROCESSOR]");
  const string Folder = string(Arguments[1]) + "/";
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUDisassembler();
  struct sigaction Action = {};
  Action.sa_handler = escape, Action.sa_flags = SA_NODEFER;
  for (int Signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP})
    sigaction(Signal, &Action, nullptr);
  install_fatal_error_handler([](void *, const char *, bool) { escape(SIGABRT); });

  const vector<string> Seeds = seeds();
  vector<Dialect> All = dialects(Seeds, Count > 2 ? Arguments[2] : "");
  if (All.size() > 64)
    report_fatal_error("too many dialects for a mask");
  parallelForEach(All, [&](Dialect &Each) {
    Disassembler LLVM(Each.Cpu, Each.WaveSize);
    Learner Done(LLVM, Seeds);
    Each.Forms = std::move(Done.Forms);
    string Report = Each.Members + ": " + to_string(Each.Forms.size()) + " forms";
    for (auto &[Mnemonic, Forms] : Done.Unlearned)
      Report += "\n  not learned: " + Mnemonic;
    for (auto &[Mnemonic, Word] : Done.Inexact)
      Report += "\n  inexact: " + Mnemonic + " " + Word;
    errs() << Report + "\n";
  });

  Writer Out;
  Disassembler Any("gfx900", 64);
  std::map<string, uint64_t> Owners;
  vector<string> Members, Forms;
  for (auto [Index, Each] : enumerate(All)) {
    Members.push_back(Each.Members);
    for (const Form &Of : Each.Forms) {
      string Row = llvm::join(vector{Of.Mnemonic, Any.Instrs->getName(Of.Opcode).str(), to_string(Of.Size / 4), hex(Of.fixed()),
                                     hex(Of.Base & Of.fixed()), to_string(Out.layout(Of))}, " ");
      Owners[Row] |= 1ull << Index;
    }
  }
  for (auto &[Row, Mask] : Owners)
    Forms.push_back(utohexstr(Mask, true) + " " + Row);
  write(Folder + "dialects.txt", Members);
  write(Folder + "forms.txt", Forms);
  write(Folder + "layouts.txt", Out.Layouts);
  write(Folder + "syntax.txt", Out.Syntax);
}
