// What the library does as it is loaded.

#include "ucp/protection/tripwire.h"
#include "ucp/protection/ucx_version.h"

namespace ucxft::protection {
namespace {

// Before any other constructor of ours can use UCS.
[[gnu::constructor(101)]] void on_load() {
  refuse_foreign_ucx();
  remove_tripwire();
}

}  // namespace
}  // namespace ucxft::protection
