// Checks the memory accesses that one instruction's code makes.
#pragma once

#include "bpf/isa/form.hpp"
#include "solver/cpu.hpp"

namespace jitcheck::solver {

// Lets the code make one access, or one read-modify-write, at one place.
class Watch : public Bus {
 public:
  Watch(Path& path, const bpf::Form& form) : path_(path), form_(form) {}

  Term load(Term at, arm64::Access access) override {
    check(at, access, form_.kind != bpf::Kind::store && !stored && (!loaded || access.exclusive));
    acquires_ = access.acquire;
    barrier_after_ = false;
    loaded = path_.fresh("memory", access.size * 8);
    return *loaded;
  }

  void store(Term at, arm64::Access access, Term value) override {
    check(at, access, form_.kind != bpf::Kind::load && !stored && !access.exclusive);
    note_store(access, value);
  }

  bool store_exclusive(Term at, arm64::Access access, Term value) override {
    check(at, access, form_.kind == bpf::Kind::atomic && loaded && !stored);
    if (!path_.decide(Condition::from_bit(path_.fresh("exclusive_fails", 1) ^ 1))) {
      has_failed = true;
      return false;
    }
    note_store(access, value);
    return true;
  }

  void barrier(arm64::Barrier kind) override {
    if (kind == arm64::Barrier::full && (!stored || loaded))
      (loaded ? barrier_after_ : barrier_before_) = true;
    if (kind == arm64::Barrier::loads && loaded && !stored) acquires_ = true;
  }

  [[nodiscard]] bool acquires() const { return acquires_ || barrier_after_; }
  [[nodiscard]] bool releases() const { return releases_ || barrier_before_; }

  // Arm's model makes an LSE atomic with both halves a full barrier, but not an exclusive pair.
  [[nodiscard]] bool is_fully_ordered() const {
    if (is_one_instruction_ && acquires_ && releases_) return true;
    return barrier_after_ && (barrier_before_ || releases_);
  }

  Term address;
  std::optional<Term> loaded, stored;
  bool has_failed = false;
  bool has_faulted = false;

 private:
  void check(Term at, arm64::Access access, bool is_due) {
    path_.require(is_due && !has_faulted, Claim::no_extra_access, !has_failed);
    path_.require(equal(at, address), Claim::access_address_correct, !has_failed);
    path_.require(access.size == form_.size, Claim::access_size_correct);
    path_.require(form_.kind != bpf::Kind::atomic || access.atomic || access.exclusive,
                  Claim::atomic_indivisible);
    path_.require(form_.must_be_aligned() ||
                      !(access.acquire || access.release || access.atomic || access.exclusive) ||
                      equal(at & (access.size - 1), 0),
                  Claim::misaligned_access_plain, false);
    has_faulted = form_.space != bpf::Space::plain && !loaded && path_.decide(path_.flag("faults"));
    if (has_faulted) throw AccessFaults();
  }

  void note_store(arm64::Access access, Term value) {
    stored = value;
    releases_ = access.release;
    is_one_instruction_ = access.atomic;
    barrier_after_ = false;
  }

  Path& path_;
  const bpf::Form& form_;
  bool acquires_ = false, releases_ = false, is_one_instruction_ = false;
  bool barrier_before_ = false, barrier_after_ = false;
};

}  // namespace jitcheck::solver
