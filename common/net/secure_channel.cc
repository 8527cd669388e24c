#include "common/net/secure_channel.h"

#include <mbedtls/sha256.h>
#include <mbedtls/ssl.h>

#include <array>
#include <utility>

#include "common/base/random.h"

namespace flame::net {
namespace {

constexpr std::string_view kKeyIdentity = "flame";
constexpr int kCipherSuites[] = {MBEDTLS_TLS_ECDHE_PSK_WITH_CHACHA20_POLY1305_SHA256, 0};
constexpr mbedtls_ecp_group_id kCurves[] = {MBEDTLS_ECP_DP_CURVE25519, MBEDTLS_ECP_DP_NONE};

const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string with_code(const std::string& what, int status) {
  return what + " (TLS error " + std::to_string(status) + ")";
}

void check(int status) {
  if (status != 0) throw base::Error(with_code("cannot set up encryption", status));
}

}  // namespace

struct SecureChannel::State {
  State() {
    mbedtls_ssl_config_init(&config);
    mbedtls_ssl_init(&ssl);
  }
  ~State() {
    mbedtls_ssl_free(&ssl);
    mbedtls_ssl_config_free(&config);
  }

  static int write(void* self, const unsigned char* data, size_t bytes) {
    static_cast<State*>(self)->outgoing.append(reinterpret_cast<const char*>(data), bytes);
    return static_cast<int>(bytes);
  }

  static int read(void* self, unsigned char* data, size_t bytes) {
    std::string_view& incoming = static_cast<State*>(self)->incoming;
    if (incoming.empty()) return MBEDTLS_ERR_SSL_WANT_READ;
    const size_t copied = incoming.copy(reinterpret_cast<char*>(data), bytes);
    incoming.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  void advance_handshake();

  mbedtls_ssl_config config;
  mbedtls_ssl_context ssl;
  std::string_view incoming;  // Only during receive().
  std::string outgoing;
  bool established = false;
};

void SecureChannel::State::advance_handshake() {
  const int status = mbedtls_ssl_handshake(&ssl);
  established = status == 0;
  if (established || status == MBEDTLS_ERR_SSL_WANT_READ) return;

  // With different keys, the first encrypted message fails its check: the agent sees that itself,
  // and the host sees the agent's alert where the agent's own Finished should be.
  const bool failed_check = status == MBEDTLS_ERR_SSL_INVALID_MAC;
  const bool peer_refused = status == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE &&
                            ssl.state == MBEDTLS_SSL_SERVER_CHANGE_CIPHER_SPEC;
  if (failed_check && outgoing.empty()) {
    mbedtls_ssl_send_alert_message(&ssl, MBEDTLS_SSL_ALERT_LEVEL_FATAL,
                                   MBEDTLS_SSL_ALERT_MSG_BAD_RECORD_MAC);
  }
  if (failed_check || peer_refused) {
    throw ChannelError(ChannelError::Cause::kWrongToken, "the token is wrong");
  }
  throw ChannelError(ChannelError::Cause::kNotOurProtocol,
                     with_code("the peer does not speak flamehost's protocol", status));
}

SecureChannel::SecureChannel(Role role, std::string_view token) : state_(new State) {
  mbedtls_ssl_config* config = &state_->config;
  check(mbedtls_ssl_config_defaults(
      config, role == Role::kHost ? MBEDTLS_SSL_IS_CLIENT : MBEDTLS_SSL_IS_SERVER,
      MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT));
  mbedtls_ssl_conf_min_version(config, MBEDTLS_SSL_MAJOR_VERSION_3, MBEDTLS_SSL_MINOR_VERSION_3);
  mbedtls_ssl_conf_ciphersuites(config, kCipherSuites);
  mbedtls_ssl_conf_curves(config, kCurves);
#if defined(MBEDTLS_SSL_SESSION_TICKETS) && defined(MBEDTLS_SSL_CLI_C)
  mbedtls_ssl_conf_session_tickets(config, MBEDTLS_SSL_SESSION_TICKETS_DISABLED);
#endif
  mbedtls_ssl_conf_rng(
      config,
      [](void*, unsigned char* out, size_t bytes) {
        return base::fill_random(out, bytes) ? 0 : -1;
      },
      nullptr);

  // Hashed, since a key has at most 32 bytes and a token any number.
  std::array<unsigned char, 32> key;
  check(mbedtls_sha256_ret(as_bytes(token), token.size(), key.data(), 0));
  check(mbedtls_ssl_conf_psk(config, key.data(), key.size(), as_bytes(kKeyIdentity),
                             kKeyIdentity.size()));

  check(mbedtls_ssl_setup(&state_->ssl, config));
  mbedtls_ssl_set_bio(&state_->ssl, state_.get(), State::write, State::read, nullptr);
  if (role == Role::kHost) state_->advance_handshake();
}

SecureChannel::~SecureChannel() = default;

std::string SecureChannel::receive(std::string_view ciphertext) {
  state_->incoming = ciphertext;
  if (!state_->established) state_->advance_handshake();

  std::string plaintext;
  while (state_->established) {
    std::array<unsigned char, 16384> record;
    const int status = mbedtls_ssl_read(&state_->ssl, record.data(), record.size());
    if (status == MBEDTLS_ERR_SSL_WANT_READ && !state_->incoming.empty()) continue;
    if (status == 0 || status == MBEDTLS_ERR_SSL_WANT_READ ||
        status == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY) {
      break;
    }
    if (status < 0) {
      throw ChannelError(ChannelError::Cause::kCorrupted,
                         with_code("the encrypted stream was altered in transit", status));
    }
    plaintext.append(reinterpret_cast<const char*>(record.data()), status);
  }
  state_->incoming = {};
  return plaintext;
}

void SecureChannel::send(std::string_view plaintext) {
  while (!plaintext.empty()) {
    const int written = mbedtls_ssl_write(&state_->ssl, as_bytes(plaintext), plaintext.size());
    if (written < 0) throw base::Error(with_code("cannot encrypt", written));
    plaintext.remove_prefix(written);
  }
}

std::string SecureChannel::take_outgoing() {
  return std::exchange(state_->outgoing, {});
}

bool SecureChannel::established() const {
  return state_->established;
}

}  // namespace flame::net
