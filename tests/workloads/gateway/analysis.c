#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gateway.h"

enum { kTaps = 16, kMedianSamples = 96 };

typedef struct {
  float re, im;
} Phasor;

static const float kTurn = 6.2831853f;

static inline float convolve(const float* samples) {
  float sum = 0;
  for (int tap = 0; tap < kTaps; ++tap) sum += samples[tap] * (float)(kTaps - tap);
  return sum / (kTaps * (kTaps + 1) / 2);
}

STAGE static void low_pass_filter(float* samples) {
  for (int i = 0; i + kTaps <= kSamples; ++i) samples[i] = convolve(samples + i);
}

static int compare_samples(const void* left, const void* right) {
  const float a = *(const float*)left, b = *(const float*)right;
  return (a > b) - (a < b);
}

STAGE static float find_median(const float* samples) {
  float sorted[kMedianSamples];
  memcpy(sorted, samples, sizeof sorted);
  qsort(sorted, kMedianSamples, sizeof sorted[0], compare_samples);
  return sorted[kMedianSamples / 2];
}

static inline float root_mean_square(const float* samples, float centre) {
  float sum = 0;
  for (int i = 0; i < kSamples; ++i) sum += (samples[i] - centre) * (samples[i] - centre);
  return sqrtf(sum / kSamples);
}

STAGE static void apply_window(const float* samples, Phasor* windowed) {
  for (int i = 0; i < kSamples; ++i) {
    windowed[i] = (Phasor){samples[i] * (0.5f - 0.5f * cosf(kTurn * (float)i / kSamples)), 0};
  }
}

static inline Phasor rotate(Phasor a, Phasor by) {
  return (Phasor){a.re * by.re - a.im * by.im, a.re * by.im + a.im * by.re};
}

static inline void butterfly(Phasor* low, Phasor* high, Phasor twiddle) {
  const Phasor difference = {low->re - high->re, low->im - high->im};
  *low = (Phasor){low->re + high->re, low->im + high->im};
  *high = rotate(difference, twiddle);
}

STAGE static void fft_pass(Phasor* bins, int span) {
  const float angle = -kTurn / (float)(2 * span);
  const Phasor step = {cosf(angle), sinf(angle)};
  Phasor twiddle = {1, 0};
  for (int offset = 0; offset < span; ++offset) {
    for (int i = offset; i < kSamples; i += 2 * span) butterfly(&bins[i], &bins[i + span], twiddle);
    twiddle = rotate(twiddle, step);
  }
}

// Leaves the bins in bit-reversed order.
static inline void fft(Phasor* bins) {
  for (int span = kSamples / 2; span > 0; span /= 2) fft_pass(bins, span);
}

static inline int reverse_bits(int index) {
  int reversed = 0;
  for (int bit = 1; bit < kSamples; bit *= 2) reversed = reversed * 2 + ((index & bit) != 0);
  return reversed;
}

STAGE static float band_energy_db(const Phasor* bins, int band) {
  const int width = kSamples / 2 / kBands;
  float energy = 1e-9f;
  for (int i = band * width; i < (band + 1) * width; ++i) {
    const Phasor bin = bins[reverse_bits(i)];
    energy += bin.re * bin.re + bin.im * bin.im;
  }
  return 10 * log10f(energy);
}

STAGE static void compute_spectrum(const float* samples, float* band_db) {
  Phasor bins[kSamples];
  apply_window(samples, bins);
  fft(bins);
  for (int band = 0; band < kBands; ++band) band_db[band] = band_energy_db(bins, band);
}

void analyse_reading(Reading* reading, Summary* summary) {
  low_pass_filter(reading->samples);
  compute_spectrum(reading->samples, summary->band_db);
  summary->sensor = reading->sensor;
  summary->median = find_median(reading->samples);
  summary->rms = root_mean_square(reading->samples, summary->median);
}
