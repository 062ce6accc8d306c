#include "kernel/guest/qemu.hpp"

#include <sys/stat.h>

#include "kernel/guest/kernel_image.hpp"
#include "kernel/source/kbuild.hpp"
#include "support/cache.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/toolchain.hpp"

namespace jitcheck::guest {
namespace {

fs::path build_init() {
  static const std::map<std::string, std::string_view> files{
#include "init_files.inc"
  };
  std::string key = tree::Kbuild::key();
  for (const auto& [name, text] : files) key += text;
  return get_cached_directory(
             "guest-init", key,
             [](const fs::path& directory) {
               for (const auto& [name, text] : files) write_file(directory / name, text);
               const auto result =
                   run_sandboxed({{llvm_tool("clang"), "--target=aarch64-linux-gnu", "-O1",
                                   "-std=c23", "-ffreestanding", "-nostdlib", "-static",
                                   "-fuse-ld=lld", "-Wl,--entry=start", "init.c", "-o", "init"},
                                  directory});
               if (!result.ok)
                 throw InputError("the guest's init does not compile:\n{}", result.errors);
             }) /
         "init";
}

// In cpio's "newc" format.
void add_to_archive(std::string& archive, std::string_view name, std::string_view content,
                    unsigned mode = S_IFREG | 0755) {
  archive +=
      std::format("070701{0:08x}{1:08x}{2:016x}{3:08x}{2:08x}{4:08x}{2:032x}{5:08x}{2:08x}{6}",
                  archive.size(), mode, 0, 1, content.size(), name.size() + 1, name);
  archive.resize(round_up(archive.size() + 1, 4));
  archive += content;
  archive.resize(round_up(archive.size(), 4));
}

}  // namespace

void require_qemu() { require_program("qemu-system-aarch64", "qemu-system-arm"); }

Transcript run_script(const Boot& boot, const Script& script) {
  require_qemu();
  std::string archive;
  add_to_archive(archive, "init", read_file(build_init()));
  add_to_archive(archive, "script", script.bytes());
  for (const char* directory : {"proc", "debug"})
    add_to_archive(archive, directory, "", S_IFDIR | 0755);
  for (const auto& [name, content] : boot.programs) {
    for (std::size_t end = 0; (end = name.find('/', end + 1)) != std::string::npos;)
      add_to_archive(archive, name.substr(0, end), "", S_IFDIR | 0755);
    add_to_archive(archive, name, content);
  }
  add_to_archive(archive, "TRAILER!!!", "", 0);
  const TemporaryDirectory work;
  write_file(work.path() / "initrd", archive);
  // The architected algorithm for pointer authentication would be four times slower.
  const auto result =
      run_sandboxed({{"timeout",
                      "--foreground",
                      std::format("{:.0f}", boot.timeout.count()),
                      "qemu-system-aarch64",
                      "-machine",
                      boot.machine.vhe ? "virt,virtualization=on" : "virt",
                      "-cpu",
                      boot.machine.lse ? "max,pauth-impdef=on" : "cortex-a72",
                      "-smp",
                      std::to_string(boot.cpus),
                      "-m",
                      "1G",
                      "-nodefaults",
                      "-nic",
                      "none",
                      "-display",
                      "none",
                      "-serial",
                      "stdio",
                      "-no-reboot",
                      "-kernel",
                      boot.kernel / kImageFile,
                      "-initrd",
                      "initrd",
                      "-append",
                      "console=ttyAMA0 loglevel=5 panic=-1 oops=panic panic_on_warn=1 "
                      "softlockup_panic=1 watchdog_thresh=10 " +
                          boot.parameters},
                     work.path()},
                    {{boot.kernel}});
  if (!result.ok)
    throw InputError("QEMU fails, or has not ended after {:.0f} s:\n{}{}", boot.timeout.count(),
                     last_lines(result.output, 10).substr(0, 2000), result.errors);
  return Transcript(result.output);
}

}  // namespace jitcheck::guest
