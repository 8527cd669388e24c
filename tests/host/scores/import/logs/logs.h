#pragma once

#include <array>
#include <string_view>

// Made-up figures in the layout of each program's output.
namespace flame::test {

inline constexpr std::string_view kDhrystone = R"(Dhrystone Benchmark, Version 2.1 (Language: C)
Execution starts, 35140000 runs through Dhrystone
Int_Glob:            5
        should be:   5
Arr_2_Glob[8][7]:    35140010
        should be:   Number_Of_Runs + 10
  Ptr_Comp:          -4096
        should be:   (implementation-dependent)
Str_1_Loc:           DHRYSTONE PROGRAM, 1'ST STRING
        should be:   DHRYSTONE PROGRAM, 1'ST STRING
Microseconds for one run through Dhrystone:    0.3
Dhrystones per Second:                      3514000.0
)";

inline constexpr std::string_view kDhrystone22 = R"(Dhrystone Benchmark, Version C, Version 2.2
Trying 500000 runs through Dhrystone:
Measured time too small to obtain meaningful results
Trying 5000000 runs through Dhrystone:
Arr_2_Glob[8][7]:    5500010
        should be:   Number_Of_Runs + 10
Microseconds for one run through Dhrystone:        0.6
Dhrystones per Second:                         1757000
)";

inline constexpr std::string_view kDhrystoneLongbottom =
    R"(Dhrystone Benchmark, Version 2.1 (Language: C or C++)
Optimisation    Opt 3 64 Bit
      10000 runs   0.00 seconds
   20000000 runs   3.79 seconds
Int_Glob:      O.K.  5  Bool_Glob:     O.K.  1
Microseconds for one run through Dhrystone:         0.19
Dhrystones per Second:                         5271000
VAX  MIPS rating =                               3000.00
)";

inline constexpr std::string_view kDhrystone11 = R"(Dhrystone(1.1) time for 878500 passes = 5
This machine benchmarks at 175700 dhrystones/second
)";

inline constexpr std::string_view kUnixbench =
    R"(4 CPUs in system; running 4 parallel copies of tests
Dhrystone 2 using register variables       17570000.0 lps   (10.0 s, 7 samples)
Double-Precision Whetstone                     3100.5 MWIPS (9.9 s, 7 samples)
System Benchmarks Index Values               BASELINE       RESULT    INDEX
Dhrystone 2 using register variables         116700.0   17570000.0   1505.6
Double-Precision Whetstone                       55.0       3100.5    563.7
)";

inline constexpr std::string_view kCoremark = R"(2K performance run parameters for coremark.
CoreMark Size    : 666
Total time (secs): 16.000000
Iterations/Sec   : 12500.000000
Iterations       : 200000
Compiler version : GCC13.1.0
Compiler flags   : -O3 -I/opt/include
Parallel PThreads : 2
seedcrc          : 0xe9f5
[0]crclist       : 0xe714
[1]crclist       : 0xe714
[0]crcmatrix     : 0x1fd7
[0]crcstate      : 0x8e3a
[0]crcfinal      : 0xcac
Correct operation validated. See README.md for run and reporting rules.
CoreMark 1.0 : 12500.000000 / GCC13.1.0 -O3 -I/opt/include / Heap / 2:PThreads
)";

inline constexpr std::string_view kWhetstone = R"(Loops: 200000, Iterations: 1, Duration: 25 sec.
C Converted Double Precision Whetstones: 800.0 MIPS
)";

inline constexpr std::string_view kWhetstoneTable = R"(Single Precision C/C++ Whetstone Benchmark
Loop content                  Result              MFLOPS      MOPS   Seconds
N1 floating point     -1.12475013732910156       300.000              0.100
N3 if then else        1.00000000000000000                   0.000    0.000
MWIPS                                           1234.500             10.010
)";

inline constexpr std::string_view kLinpack = R"(Unrolled Double Precision Linpack
Unrolled Double Precision Linpack
     norm. resid      resid           machep         x[0]-1        x[n-1]-1
       1.7        7.4e-14  2.2e-16 -1.4e-14 -1.8e-14
    times are reported for matrices of order   100
      dgefa      dgesl      total       kflops     unit      ratio
       0.01       0.00       0.01     99000       0.02       0.20
Unrolled Double  Precision 98765 Kflops ; 10 Reps
)";

inline constexpr std::string_view kLinpackTable = R"(LINPACK benchmark, Double precision.
Array size 200 X 200.
    Reps Time(s) DGEFA   DGESL  OVERHEAD    KFLOPS
     256   6.00  88.00%   3.00%   9.00%  64000.000
     512  12.00  88.00%   3.00%   9.00%  64400.500
)";

inline constexpr std::string_view kStream = R"(STREAM version $Revision: 5.10 $
Array size = 4000000 (elements), Offset = 0 (elements)
Number of Threads requested = 4
   (= 30000 clock ticks)
Function    Best Rate MB/s  Avg time     Min time     Max time
Copy:            2000.5     0.033     0.032     0.034
Scale:           1900.0     0.035     0.034     0.036
Add:             2100.0     0.047     0.046     0.048
Triad:           2050.0     0.048     0.047     0.049
Solution Validates: avg error less than 1.000000e-13 on all three arrays
)";

inline constexpr std::string_view kNbench = R"(BYTEmark* Native Mode Benchmark ver. 2 (10/95)
NUMERIC SORT        :          400.5  :      10.27  :       3.37
BITFIELD            :
** WARNING: The current test result is NOT 95 % statistically certain.
                    :      1.25e+08  :      21.44  :       4.48
==========ORIGINAL BYTEMARK RESULTS==========
INTEGER INDEX       : 20.500
FLOATING-POINT INDEX: 11.500
==========LINUX DATA BELOW==========
C compiler          : gcc version 13.1.0
MEMORY INDEX        : 4.500
INTEGER INDEX       : 5.500
FLOATING-POINT INDEX: 6.500
)";

inline constexpr std::string_view kSysbenchCpu = R"(sysbench 1.0.20 (using system LuaJIT 2.1.0)
Running the test with following options:
Number of threads: 2
Prime numbers limit: 20000
CPU speed:
    events per second:   250.25
General statistics:
    total time:                          10.0020s
    total number of events:              2503
)";

inline constexpr std::string_view kOldSysbenchFiles =
    R"(sysbench 0.4.12:  multi-threaded system evaluation benchmark
Running the test with following options:
Number of threads: 1
Extra file open flags: 0
Block size 16Kb
Doing random read test
Operations performed:  98304 Read, 0 Write, 0 Other = 98304 Total
Read 1.5Gb  Written 0b  Total transferred 1.5Gb  (96Mb/sec)
    total time:                          16.0000s
    total number of events:              98304
)";

struct Sample {
  std::string_view text, probe, metric;
  double value;  // Of the first score.
  size_t scores;
};

inline constexpr std::array<Sample, 14> kSamples = {{
    {kDhrystone, "dhrystone", "dmips", 2000, 1},
    {kDhrystone22, "dhrystone", "dmips", 1000, 1},
    {kDhrystoneLongbottom, "dhrystone", "dmips", 3000, 1},
    {kDhrystone11, "dhrystone", "dmips", 100, 1},
    {kUnixbench, "dhrystone", "dmips", 10000, 2},
    {kCoremark, "coremark", "iterations_per_s", 12500, 1},
    {kWhetstone, "whetstone", "mwips", 800, 1},
    {kWhetstoneTable, "whetstone", "mwips", 1234.5, 1},
    {kLinpack, "linpack", "kflops", 98765, 1},
    {kLinpackTable, "linpack", "kflops", 64400.5, 1},
    {kStream, "stream", "copy", 2000.5, 4},
    {kNbench, "nbench", "memory_index", 4.5, 7},
    {kSysbenchCpu, "primes", "events_per_s", 250.25, 1},
    {kOldSysbenchFiles, "fileio", "read_mib_per_s", 96, 2},
}};

}  // namespace flame::test
