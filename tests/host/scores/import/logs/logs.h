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

inline constexpr std::string_view kDhrystone11 = R"(Dhrystone(1.1) time for 1757000 passes = 10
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

inline constexpr std::string_view kThreadedWhetstone =
    R"( Multithreading Single Precision Whetstones 64-Bit Version 1.0
             Using 2 threads - Mon Jan  1 00:00:00 2024
 EXPMOPS       10     10
 millisec   10000  10100
 MWIPS       1010   1000
         MWIPS MFLOPS MFLOPS MFLOPS    Cos    Exp  Fixpt     If  Equal
 Thread             1      2      3   MOPS   MOPS   MOPS   MOPS   MOPS
      1   1010    310    320    250     20     10   1500   2000    600
      2   1000    310    320    250     20     10   1500   2000    600
 Total    2010    620    640    500     40     20   3000   4000   1200
 MWIPS    1980 Based on time for last thread to finish
)";

inline constexpr std::string_view kMpWhetstone = R"( MP-Whetstone Benchmark armv8 64 Bit
                    Using 1, 2, 4 and 8 Threads
      MWIPS MFLOPS MFLOPS MFLOPS   Cos   Exp   Fixpt      If  Equal
                 1      2      3  MOPS  MOPS    MOPS    MOPS   MOPS
 1T   900.5  300.0  300.0  250.0  20.0  10.0  1500.0  2000.0  600.0
 2T  1800.5  600.0  600.0  500.0  40.0  20.0  3000.0  4000.0 1200.0
 4T  3600.5 1200.0 1200.0 1000.0  80.0  40.0  6000.0  8000.0 2400.0
 8T  3650.5 1200.0 1200.0 1000.0  80.0  40.0  6000.0  8000.0 2400.0
   Overall Seconds   5.00 1T,   5.00 2T,   5.00 4T,  10.00 8T
)";

inline constexpr std::string_view kLinpackSummary =
    R"( Linpack Single Precision Unrolled Benchmark n @ 100
 Optimisation Opt 3 32 Bit, Mon Jan  1 00:00:00 2024

 Speed     321.25 MFLOPS

 Variable norm. resid Non-standard result was              1.9 instead of              1.7
)";

inline constexpr std::string_view kTinymembench =
    R"(tinymembench v0.4.9 (simple benchmark for memory throughput and latency)
 C copy                                               :   1100.0 MB/s (1.5%)
 ---
 standard memcpy                                      :   1200.5 MB/s (0.3%)
 standard memset                                      :   4800.0 MB/s
 NEON copy (from framebuffer)                         :    200.0 MB/s
block size : single random read / dual random read, [MADV_NOHUGEPAGE]
      1024 :    0.0 ns          /     0.0 ns
  67108864 :  180.5 ns          /   220.0 ns
block size : single random read / dual random read, [MADV_HUGEPAGE]
  67108864 :  150.0 ns          /   170.0 ns
)";

inline constexpr std::string_view kSevenZip9 =
    R"(7-Zip (A) 9.20  Copyright (c) 1999-2010 Igor Pavlov  2010-11-18
RAM usage:    850 MB,  # Benchmark threads:      4
Dict        Compressing          |        Decompressing
22:    1500   300    500   1500  |    40000   400    900   3600
Avr:          300    500   1500               400    900   3600
Tot:          350    700   2550
)";

inline constexpr std::string_view kSevenZip23 =
    R"(7-Zip (z) 23.01 (arm64) : Copyright (c) 1999-2023 Igor Pavlov : 2023-06-20
1T CPU Freq (MHz):  1790  1795  1795
RAM usage:    444 MB,  # Benchmark threads:      2
Dict     Speed Usage    R/U Rating  |      Speed Usage    R/U Rating
22:       3100   150   2000   3000  |      58000   200   2500   5000
----------------------------------  | ------------------------------
Avr:      3100   150   2000   3000  |      58000   200   2500   5000
Tot:             175   2250   4000
)";

// The little cores have the higher clock.
inline constexpr std::string_view kSbcBench =
    R"(sbc-bench v0.9.70 Acme Board (rev 2) (Mon, 01 Jan 2024 00:00:00 +0000)
Linux 6.1.0-acme (bench) 	01/01/24 	_aarch64_	(4 CPU)
##########################################################################
Checking cpufreq OPP for cpu0-cpu2 (Cortex-A53):
Cpufreq OPP: 2100    Measured: 2000 (2001.000/2000.000/1999.000)     (-4.8%)
Cpufreq OPP:  600    Measured:  598    (598.000/598.000/598.000)
Checking cpufreq OPP for cpu3 (Cortex-A73):
Cpufreq OPP: 1608    Measured: 1600 (1600.000/1600.000/1600.000)
Cpufreq OPP:  600    Measured:  598    (598.000/598.000/598.000)
##########################################################################
Executing benchmark on cpu0 (Cortex-A53):
tinymembench v0.4.9-nuumio (simple benchmark for memory throughput and latency)
 libc memcpy copy                                 :   2000.0 MB/s (3, 0.4%)
 libc memset fill                                 :   6000.0 MB/s (2)
block size : single random read / dual random read
  67108864 :  160.0 ns          /   190.0 ns
Executing benchmark on cpu3 (Cortex-A73):
tinymembench v0.4.9-nuumio (simple benchmark for memory throughput and latency)
 libc memcpy copy                                 :   4000.0 MB/s (3, 0.4%)
 libc memset fill                                 :   8000.0 MB/s (2)
block size : single random read / dual random read
  67108864 :  140.0 ns          /   170.0 ns
##########################################################################
Executing benchmark single-threaded on cpu0 (Cortex-A53)
7-Zip (a) [64] 16.02 : Copyright (c) 1999-2016 Igor Pavlov : 2016-05-21
RAM usage:    435 MB,  # Benchmark threads:      1
Avr:             100   1200   1200  |              100   1800   1800
Tot:             100   1500   1500
Executing benchmark single-threaded on cpu3 (Cortex-A73)
7-Zip (a) [64] 16.02 : Copyright (c) 1999-2016 Igor Pavlov : 2016-05-21
RAM usage:    435 MB,  # Benchmark threads:      1
Avr:             100   1900   1900  |              100   2100   2100
Tot:             100   2000   2000
##########################################################################
Executing benchmark 3 times multi-threaded on CPUs 0-3
7-Zip (a) [64] 16.02 : Copyright (c) 1999-2016 Igor Pavlov : 2016-05-21
RAM usage:    882 MB,  # Benchmark threads:      4
Tot:             380   1550   5900
7-Zip (a) [64] 16.02 : Copyright (c) 1999-2016 Igor Pavlov : 2016-05-21
RAM usage:    882 MB,  # Benchmark threads:      4
Tot:             380   1450   5500
7-Zip (a) [64] 16.02 : Copyright (c) 1999-2016 Igor Pavlov : 2016-05-21
RAM usage:    882 MB,  # Benchmark threads:      4
Tot:             380   1500   5700
##########################################################################
Testing maximum cpufreq again, still under full load. System health now:
Checking cpufreq OPP for cpu0-cpu2 (Cortex-A53):
Cpufreq OPP: 2100    Measured: 1990 (1990.000/1990.000/1990.000)     (-5.2%)
##########################################################################
System health while running 7-zip multi core benchmark:
Time       big.LITTLE   load %cpu %sys %usr %nice %io %irq   Temp
00:10:00: 1608/2100MHz  1.00  10%   1%   9%   0%   0%   0%  50.0°C
00:10:10: 1608/2100MHz  3.00  99%   1%  98%   0%   0%   0%  60.0°C
00:10:20: 1608/2100MHz  4.00  99%   1%  98%   0%   0%   0%  61.0°C
)";

// Its steps ascend, and 7-Zip's runs have no headings and a thread for each CPU.
inline constexpr std::string_view kOldSbcBench =
    R"(sbc-bench v0.4 -- Sun, 29 Jul 2018 13:00:00 +0000
Linux 4.4.0 (oldboard) 	07/29/2018 	_armv7l_	(6 CPU)
Checking cpufreq OPP for cpu0-cpu3:
Cpufreq OPP:  408    Measured: 407.000/407.000/407.000
Cpufreq OPP: 1008    Measured: 1000.000/1000.000/1000.000
Checking cpufreq OPP for cpu4-cpu5:
Cpufreq OPP:  408    Measured: 407.000/407.000/407.000
Cpufreq OPP: 1608    Measured: 1600.000/1600.000/1600.000
##########################################################################
Executing tinymembench on a little core:
 standard memcpy                                      :   1500.0 MB/s
Executing tinymembench on a big core:
 standard memcpy                                      :   3000.0 MB/s
##########################################################################
RAM usage:   1323 MB,  # Benchmark threads:      6
Tot:             100    750    750
RAM usage:   1323 MB,  # Benchmark threads:      6
Tot:              99   1616   1600
##########################################################################
RAM usage:   1323 MB,  # Benchmark threads:      6
Tot:             500   1080   5400
)";

struct Sample {
  std::string_view text, probe, metric;
  double value;  // Of the first score.
  size_t scores;
};

inline constexpr std::array<Sample, 20> kSamples = {{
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
    {kThreadedWhetstone, "whetstone", "mwips", 1980, 1},
    {kMpWhetstone, "whetstone", "mwips", 900.5, 4},
    {kLinpackSummary, "linpack", "kflops", 321250, 1},
    {kTinymembench, "tinymembench", "memcpy", 1200.5, 3},
    {kSevenZip9, "7zip", "mips", 2550, 3},
    {kSevenZip23, "7zip", "mips", 4000, 3},
}};

}  // namespace flame::test
