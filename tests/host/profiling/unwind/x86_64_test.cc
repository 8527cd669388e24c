#include <gtest/gtest.h>

#include <map>
#include <sstream>

#include "bench/unwinding/agreement.h"
#include "host/profiling/unwind/architecture.h"
#include "tests/host/profiling/unwind/assembled_program.h"

namespace flame::test {
namespace {

namespace unwind = host::unwind;

// As asm/perf_regs.h numbers them.
constexpr int kRbp = 6;
constexpr int kR10 = 18;
constexpr int kR11 = 19;

const std::string kLibraries = "/usr/lib/x86_64-linux-gnu/";

AssembledProgram x86(const std::string& source, const Arguments& flags = {}) {
  return {arch::Arch::kX86_64, source, flags};
}

// The DWARF number of each name of a general register.
std::map<std::string, int> register_numbers() {
  const char* const names[] = {"rax eax ax al ah", "rdx edx dx dl dh", "rcx ecx cx cl ch",
                               "rbx ebx bx bl bh", "rsi esi si sil",   "rdi edi di dil",
                               "rbp ebp bp bpl",   "rsp esp sp spl"};
  std::map<std::string, int> numbers;
  for (int number = 0; number < 8; ++number) {
    std::istringstream words(names[number]);
    for (std::string name; words >> name;) numbers[name] = number;
    for (const char* size : {"", "d", "w", "b"})
      numbers["r" + std::to_string(number + 8) + size] = number + 8;
  }
  return numbers;
}

arch::RegisterSet written_by(const unwind::Instruction& instruction) {
  arch::RegisterSet written = 0;
  for (const unwind::Effect& effect : instruction.effects()) {
    if (effect.op != unwind::Effect::Op::kStore && effect.reg < 16)
      written |= arch::set_of(effect.reg);
  }
  return written;
}

// Checks each instruction's length, and that it writes its first operand and, of the registers that
// hold a frame, no other. Returns how many it checked.
size_t compare_with_objdump(const std::string& file) {
  const std::map<std::string, int> numbers = register_numbers();
  const auto is_among = [](const std::string& name, std::string_view names) {
    return names.find(" " + name + " ") != names.npos;
  };
  std::istringstream listing(output_of({"x86_64-linux-gnu-objdump", "-dwMintel", file}));
  size_t count = 0;
  for (std::string line; std::getline(listing, line) && !testing::Test::HasFailure();) {
    const size_t first_tab = line.find('\t');
    const size_t second_tab = line.rfind('\t');
    if (first_tab == second_tab) continue;
    std::vector<uint8_t> bytes;
    for (size_t at = first_tab + 1; at < second_tab && line[at] != ' '; at += 3)
      bytes.push_back(std::stoi(line.substr(at, 2), nullptr, 16));
    // objdump joins fwait to the next instruction.
    if (bytes.size() > 1 && bytes[0] == 0x9b) bytes.erase(bytes.begin());
    const size_t length = bytes.size();
    bytes.resize(32, 0x90);
    const unwind::Instruction instruction = unwind::decode_x86_64(bytes, 0);
    EXPECT_EQ(instruction.bytes, length) << line;
    ++count;

    std::istringstream text(line.substr(second_tab + 1));
    std::string name;
    std::string operand;
    std::getline(text >> name >> std::ws, operand, ',');
    const auto number = numbers.find(operand);
    const arch::RegisterSet first = number == numbers.end() ? 0 : arch::set_of(number->second);
    const arch::RegisterSet written = written_by(instruction);
    if (!is_among(name, " cmp test bt push call jmp mul imul div idiv xchg ")) {
      EXPECT_EQ(written & first, first) << line;
    }
    if (!is_among(name, " push pop pushf popf ret repz leave xchg lock mulx cpuid ")) {
      EXPECT_EQ(written & ~first & (unwind::kX86_64.callee_saved | arch::set_of(7)), 0) << line;
    }
  }
  return count;
}

TEST(X86_64, DecodesRealLibrariesAsObjdumpDoes) {
  EXPECT_GT(compare_with_objdump(kLibraries + "libc.so.6"), 200'000);
  EXPECT_GT(compare_with_objdump(kLibraries + "libm.so.6"), 50'000);
}

TEST(X86_64, DecodesRareInstructionsAsObjdumpDoes) {
  const TempDir directory;
  write_file(directory / "rare.s", R"(
      movabs 0x1122334455667788, %al; addr32 mov 0x11223344, %eax; mov $1, %bx; testw $1, (%rax)
      testb $1, 8(%rsp); notb %ah; sete %ch; sete %bpl; imul $300, 4(%r12,%r13,8), %bp
      pfadd 8(%rax), %mm0; extrq $1, $2, %xmm3; insertq $1, $2, %xmm3, %xmm4; crc32b %al, %ebx
      movbe %ebx, (%rax); movbe (%rax), %ebx; adox %rax, %rbx; rdrand %r12; rdfsbase %rbp
      rdsspq %rbx; cvttps2pi %xmm0, %mm3; movq %xmm4, %xmm5; movq %xmm4, %rbp; bswap %r13
      pextrb $1, %xmm0, %ebx; blsr %rax, %r14; rorx $3, %rax, %rbp; bextr $5, %eax, %ebx
      blcfill %eax, %ebp; vprotd $3, %xmm1, %xmm4; vpcmov %xmm1, %xmm2, %xmm3, %xmm4
      kmovq %k1, %rbx; kmovq %rbx, %k5; kandw %k1, %k2, %k3; kortestw %k4, %k5; vzeroupper
      vpternlogd $1, 64(%rsp), %zmm1, %zmm20{%k1}; vgatherdps (%rax,%zmm4,4), %zmm5{%k1}
      vcvttsd2usi %xmm20, %r15; vcvttps2udq %zmm1, %zmm3; vaddph %zmm1, %zmm2, %zmm3
      vmovw %xmm1, %ebx; vcvtsh2si %xmm1, %ebp; vfmadd132ph %zmm1, %zmm2, %zmm4
      tileloadd (%rax,%rbx), %tmm3; fnstsw %ax; fldt 16(%rbp); shld $3, %rax, %rbx; ret $16
  )");
  output_of({"x86_64-linux-gnu-gcc", "-c", "-o", directory / "rare.o", directory / "rare.s"});
  EXPECT_EQ(compare_with_objdump(directory / "rare.o"), 48);
}

TEST(X86_64, StopsAtAnInstructionThatIsCutShortOrTooLong) {
  const std::vector<uint8_t> call = {0xe8, 0, 0, 0, 0};
  std::vector<uint8_t> prefixes(15, 0x66);
  prefixes.push_back(0x90);
  for (const unwind::Bytes code :
       {unwind::Bytes(), unwind::Bytes(call).first(4), unwind::Bytes(prefixes)}) {
    EXPECT_EQ(unwind::decode_x86_64(code, 0).flow, unwind::Flow::kStop);
    EXPECT_EQ(unwind::decode_x86_64(code, 0).bytes, 1);
  }
}

TEST(X86_64, AgreesWithTheTablesOfTheCLibrary) {
  const unwind::Agreement agreement = unwind::measure_agreement(kLibraries + "libc.so.6", 23);
  const unwind::Tally& tally = agreement.program_counters;
  ASSERT_GT(tally.total(), 10'000);
  EXPECT_GT(tally.percent(tally.agree), 98);
  // The tables of its multiplication in assembly leave out two pushes.
  EXPECT_LT(tally.percent(tally.wrong.size()), 0.15);
  EXPECT_LE(agreement.return_addresses.wrong.size(), 1);
}

TEST(X86_64, TellsPushedArgumentsFromAPrologue) {
  const auto program = x86(R"(
    main:    push %rbx
    forever: call leaf
    first:   push $1
             pop %rdi
             call leaf
             sub $8, %rsp
             push %rbx
    pushed:  call leaf
    second:  add $16, %rsp
             jmp forever
    leaf:    imul %eax, %eax
             ret)");
  EXPECT_EQ(program.unwind({"pushed", {}, {{24, "root"}}}), "pushed root");
  EXPECT_EQ(program.unwind({"leaf", {}, {{0, "first"}, {16, "root"}}}), "leaf first root");
  EXPECT_EQ(program.unwind({"leaf", {}, {{0, "second"}, {32, "root"}}}), "leaf second root");
}

TEST(X86_64, DoesNotRunOnFromALastCallIntoAFunctionWithNoPrologue) {
  const auto program = x86(R"(
    main:    push %rbx
    calling: call *%rax
    unknown: ret)");
  EXPECT_EQ(program.unwind({"calling", {}, {{8, "root"}}}), "calling root");
}

TEST(X86_64, DoesNotTakeALoopOfPushesForAPrologue) {
  const auto program = x86(R"(
    main:    push %rbp
             mov %rsp, %rbp
             jmp 1f
    0:       push %rax
    1:       sub $8, %rcx
             jge 0b
             call leaf
    resumed: ud2
    leaf:    ret)");
  EXPECT_EQ(program.unwind({"leaf", {{kRbp, kStack + 64}}, {{0, "resumed"}, {72, "root"}}}),
            "leaf resumed root");
}

TEST(X86_64, FollowsEachKindOfJumpTable) {
  for (const std::string dispatch : {
           "cmp $2, %edi; ja 0f; jmp *absolute(,%rdi,8)",
           "cmpb $2, %dil; ja 0f; lea relative(%rip), %rdx; movslq (%rdx,%rdi,4), %rax\n"
           "add %rdx, %rax; notrack jmp *%rax",
           "sub $2, %rcx; ja 0f; lea 0(,%rdi,4), %rdx; lea relative(%rip), %rax\n"
           "mov (%rdx,%rax), %eax; cltq; lea relative(%rip), %rdx; add %rdx, %rax; jmp *%rax",
       }) {
    // Only the table's last entry leads to a return.
    const auto program = x86("main: call *%rax; hlt; start: " + dispatch + R"(
      0:        ud2
      1:        add $40, %rsp
                ret
                .section .rodata
      absolute: .quad 0b, 0b, 1b
      relative: .long 0b - relative, 0b - relative, 1b - relative)");
    EXPECT_EQ(program.unwind({"start", {}, {{40, "root"}}}), "start root") << dispatch;
  }
}

// The caller's rule needs its frame pointer back. The table is GCC's, which is stale at `left`.
TEST(X86_64, UnwindsEveryInstructionOfARealignedFrame) {
  const std::string source = R"(
    main:     push %rbp
              mov %rsp, %rbp
              call entry
    resumed:  leave
              ret
    entry:    .cfi_startproc
              lea 8(%rsp), %r10
              .cfi_def_cfa r10, 0
              and $-64, %rsp
    aligned:  push -8(%r10)
              push %rbp
              mov %rsp, %rbp
              .cfi_escape 0x10, 6, 2, 0x76, 0
    linked:   push %r10
              .cfi_escape 0x0f, 3, 0x76, 0x78, 6
              sub %rdi, %rsp
              call leaf
    body:     mov -8(%rbp), %r10
              .cfi_def_cfa r10, 0
    reloaded: leave
    left:     lea -8(%r10), %rsp
              .cfi_def_cfa rsp, 8
              ret
              .cfi_endproc
    leaf:     ret)";
  const uint64_t own_rbp = kStack + 48;
  const uint64_t cfa = kStack + 104;
  const uint64_t callers_rbp = kStack + 200;
  for (const std::string tables : {"", ".cfi_sections\n"}) {
    SCOPED_TRACE(tables);
    const auto program = x86(tables + source);
    const auto unwind = [&](const std::string& at, uint64_t rbp, uint64_t r10) {
      return program.unwind(
          {at,
           {{kRbp, rbp}, {kR10, r10}},
           {{0, "body"}, {40, cfa}, {48, callers_rbp}, {96, "resumed"}, {208, "root"}}});
    };
    EXPECT_EQ(unwind("aligned", callers_rbp, cfa), "aligned resumed root");
    EXPECT_EQ(unwind("linked", own_rbp, cfa), "linked resumed root");
    EXPECT_EQ(unwind("leaf", own_rbp, 0), "leaf body resumed root");
    EXPECT_EQ(unwind("reloaded", own_rbp, cfa), "reloaded resumed root");
    EXPECT_EQ(unwind("left", callers_rbp, cfa), "left resumed root");
  }
}

TEST(X86_64, KnowsHowFarTheLoopThatProbesAFrameGoes) {
  const auto program = x86(R"(
    main:    lea -0x4000(%rsp), %r11
    again:   sub $0x1000, %rsp
    probe:   orq $0, (%rsp)
             cmp %r11, %rsp
    branch:  jne again
    done:    sub $8, %rsp
             call *%rax
             add $0x4008, %rsp
             ret)");
  EXPECT_EQ(program.unwind({"main", {}, {{0, "root"}}}), "main root");
  for (const std::string at : {"again", "probe", "branch"})
    EXPECT_EQ(program.unwind({at, {{kR11, kStack - 0x2000}}, {{0x2000, "root"}}}), at + " root");
  EXPECT_EQ(program.unwind({"done", {}, {{0x4000, "root"}}}), "done root");
}

TEST(X86_64, UnwindsALazyPltWithNoTable) {
  const auto program = x86(R"(
              .p2align 4
    header:   push 8(%rip)
    binding:  jmp *10(%rip)
              nopl 1(%rax)
    main:     jmp *12(%rip)
    unbound:  push $1000
    numbered: jmp header)");
  const std::map<std::string, size_t> depths = {
      {"main", 0}, {"unbound", 0}, {"numbered", 8}, {"header", 8}, {"binding", 16}};
  for (const auto& [at, depth] : depths)
    EXPECT_EQ(program.unwind({at, {}, {{depth, "root"}}}), at + " root");
}

TEST(X86_64, FindsCallsWithPrefixesButNoneInsideOtherInstructions) {
  const auto program = x86(R"(
    main:      push %rbx
               .fill 48, 1, 0x90
               addr32 call leaf
    relaxed:   notrack call *0x1000(%r12,%r13,8)
    untracked: .byte 0x66, 0x66, 0x48
               call leaf
    tls:       mov $0xd0ff0000, %eax
    like_call: movl $0, 0xe8(%rax)
               .set like_direct_call, . - 3
               pop %rbx
               ret
    leaf:      ret)");
  for (const std::string at : {"relaxed", "untracked", "tls"})
    EXPECT_EQ(program.unwind({"leaf", {}, {{0, at}, {16, "root"}}}), "leaf " + at + " root");
  for (const std::string at : {"like_call", "like_direct_call"})
    EXPECT_EQ(program.unwind({"leaf", {}, {{0, at}, {16, "root"}}}), "leaf !bad caller");
}

TEST(X86_64, FindsACallThatFollowsAGapOfZerosOrData) {
  for (const std::string gap :
       {".zero 1", ".zero 2", ".zero 11", ".zero 129", ".p2align 4; .zero 14; .byte 0x48, 0xb8"}) {
    const auto program = x86("leaf: .fill 64, 1, 0x90; ret; " + gap + R"(
      main:    call leaf
      resumed: ret)");
    EXPECT_EQ(program.unwind({"leaf", {}, {{0, "resumed"}, {8, "root"}}}), "leaf resumed root")
        << gap;
  }
}

// As in V8's built-in functions, which align the stack for C and drop their own arguments.
TEST(X86_64, KeepsToAFrameRecordWhereTheStackPointerGoesItsOwnWay) {
  const auto program = x86(R"(
    main:    push %rbp
             mov %rsp, %rbp
             jmp 1f
    1:       mov %rsp, %r10
             sub $8, %rsp
             and $-16, %rsp
             mov %r10, (%rsp)
             call *%rax
             mov (%rsp), %rsp
             call leaf
    resumed: leave
             pop %r10
             lea (%rsp,%rcx,8), %rsp
             push %r10
             ret
    leaf:    ret)");
  EXPECT_EQ(program.unwind({"leaf", {{kRbp, kStack + 64}}, {{0, "resumed"}, {72, "root"}}}),
            "leaf resumed root");
}

TEST(X86_64, EndsAtAnEntryFunctionOrAThreadsStartThatHasNoTable) {
  const auto program = x86(R"(
             .globl begin
    begin:   mov %rsp, %rdi
             and $-16, %rsp
             call main
    begun:   nop
    main:    mov %rdi, %rsi
             jmp *0(%rip)
             .fill 48, 1, 0xcc
    clone:   syscall
             pop %rdi
             call *%r9
    child:   mov %eax, %edi
             xor %eax, %eax
             mov $60, %al
             syscall
             hlt)",
                           {"-Wl,-e,begin"});
  EXPECT_EQ(program.unwind({"main", {}, {{0, "begun"}}}), "main begun");
  EXPECT_EQ(program.unwind({"main", {}, {{0, "child"}}}), "main child");
}

}  // namespace
}  // namespace flame::test
