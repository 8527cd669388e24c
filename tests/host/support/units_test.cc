#include "host/support/units.h"

#include <gtest/gtest.h>

namespace flame::host::support {
namespace {

TEST(Units, ANameGivesItsUnitAndAForeignNameIsKept) {
  EXPECT_EQ(Unit::named("bytes"), Unit::kBytes);
  EXPECT_EQ(Unit::named("microseconds").nanoseconds(), 1000U);
  EXPECT_EQ(Unit::named("goroutines").name(), "goroutines");
  EXPECT_FALSE(Unit::named("goroutines").is_time());
  EXPECT_NE(Unit::named("goroutines"), Unit::named("contentions"));
  EXPECT_NE(Unit::named(""), Unit::kSamples);
}

TEST(Units, AnAmountIsPrintedExactlyOrScaled) {
  EXPECT_EQ(exact_text(1, Unit::kSamples), "1 sample");
  EXPECT_EQ(exact_text(1234, Unit::kBytes), "1,234 bytes");
  EXPECT_EQ(scaled_text(1234, Unit::kSamples), "1234");
  EXPECT_EQ(scaled_text(1536, Unit::kBytes), "1.5 KiB");
  EXPECT_EQ(scaled_text(999, Unit::kNanoseconds), "999 ns");
  EXPECT_EQ(scaled_text(340'999, Unit::kNanoseconds), "340 us");
  EXPECT_EQ(scaled_text(12'500, Unit::kMicroseconds), "12.5 ms");
  EXPECT_EQ(scaled_text(3'200'000, Unit::kMicroseconds), "3.20 s");
  EXPECT_EQ(grouped(1234567.891, 2), "1,234,567.89");
}

TEST(Units, DurationsAndRatesTakeTheUnitThatFits) {
  EXPECT_EQ(duration_text(250 * base::kNsPerMs), "250 ms");
  EXPECT_EQ(duration_text(10 * base::kNsPerSecond), "10.0 s");
  EXPECT_EQ(span_text(125), "2 min 5 s");
  EXPECT_EQ(span_text(12'005), "3 h 20 min");
  EXPECT_EQ(scaled_rate(999).unit, "/sec");
  EXPECT_EQ(scaled_rate(1.5e6).unit, "M/sec");
  EXPECT_EQ(scaled_rate(1.5e6).value, 1.5);
}

TEST(Units, ATimeWithoutAUnitIsSeconds) {
  EXPECT_EQ(parse_time_ns("1.5"), 1500 * base::kNsPerMs);
  EXPECT_EQ(parse_time_ns(" 2 min"), 120 * base::kNsPerSecond);
  for (const char* wrong : {"", "-1", "1 day", "1e30", "nan"}) EXPECT_FALSE(parse_time_ns(wrong));
}

}  // namespace
}  // namespace flame::host::support
